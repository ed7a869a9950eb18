/** The onnxruntime-node contenders. The package is no dependency of ours, so the part in use is typed here. */
import { createRequire } from 'node:module';
import type { Inputs, LoadRequest } from '../protocol.js';
import { type Call, feeder, type Runner, serve, typedValues } from './serve.js';

interface Settings {
  /** The folder of the installed onnxruntime-node. */
  readonly packagePath: string;
  readonly sessionOptions: object;
}

interface OrtTensor {
  readonly dims: readonly number[];
  readonly data: unknown;
}

interface Session {
  readonly outputNames: readonly string[];
  run(feeds: Record<string, OrtTensor>): Promise<Record<string, OrtTensor>>;
}

interface Ort {
  readonly env: { readonly versions: { readonly node: string } };
  readonly Tensor: new (dtype: string, data: BigInt64Array | Float32Array, dims: readonly number[]) => OrtTensor;
  readonly InferenceSession: { create(path: string, options: object): Promise<Session> };
}

function bind(ort: Ort, session: Session, inputs: Inputs, held: boolean): Call {
  const feeds = Object.entries(inputs).map(([name, input]) => ({ name, input, values: typedValues(input) }));
  const feed = feeder(() => {
    const tensors: Record<string, OrtTensor> = {};
    for (const { name, input, values } of feeds) tensors[name] = new ort.Tensor(input.dtype, values, input.shape);
    return tensors;
  }, held);
  const [outputName] = session.outputNames;
  return async () => {
    const { dims, data } = (await session.run(feed()))[outputName];
    return { shape: dims, data: data as Float32Array };
  };
}

async function load({ path, threads, settings }: LoadRequest<Settings>): Promise<Runner> {
  const ort = createRequire(import.meta.url)(settings.packagePath) as Ort;
  const session = await ort.InferenceSession.create(path, { intraOpNumThreads: threads, ...settings.sessionOptions });
  return { version: ort.env.versions.node, bind: (inputs, held) => bind(ort, session, inputs, held) };
}

await serve(load);
