/** Opens a model in onnxruntime-node. The package is no dependency of ours, so the part in use is typed here. */
import { createRequire } from 'node:module';
import type { LoadRequest } from '../protocol.js';

export interface Settings {
  /** The folder of the installed onnxruntime-node. */
  readonly packagePath: string;
  readonly sessionOptions: object;
}

export interface OrtTensor {
  readonly dims: readonly number[];
  readonly data: unknown;
}

export interface Session {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  run(feeds: Record<string, OrtTensor>): Promise<Record<string, OrtTensor>>;
}

export interface Ort {
  readonly env: { readonly versions: { readonly node: string } };
  readonly Tensor: new (dtype: string, data: BigInt64Array | Float32Array, dims: readonly number[]) => OrtTensor;
  readonly InferenceSession: { create(path: string, options: object): Promise<Session> };
}

export async function openSession({ path, threads, settings }: LoadRequest<Settings>): Promise<[Ort, Session]> {
  const ort = createRequire(import.meta.url)(settings.packagePath) as Ort;
  return [ort, await ort.InferenceSession.create(path, { intraOpNumThreads: threads, ...settings.sessionOptions })];
}
