/** MiniLM on onnxruntime-node. The package is no dependency of ours, so the part in use is typed here. */
import { createRequire } from 'node:module';

export interface PeerSettings {
  /** The folder of the installed onnxruntime-node. */
  readonly packagePath: string;
  readonly sessionOptions: object;
  /** The ONNX file. */
  readonly path: string;
  readonly threads: number;
}

interface Session {
  readonly outputNames: readonly string[];
  run(feeds: Record<string, unknown>): Promise<Record<string, { readonly data: Float32Array }>>;
}

interface Ort {
  readonly Tensor: new (dtype: 'int64', data: BigInt64Array, dims: readonly number[]) => unknown;
  readonly InferenceSession: { create(path: string, options: object): Promise<Session> };
}

/** From the token ids of each text to its vector, in one padded run. */
export type RunBatch = (batch: readonly (readonly number[])[]) => Promise<Float32Array[]>;

export const dimensions = 384;

/** The mean of the tokens, normalised. */
function pool(hidden: Float32Array, firstToken: number, tokens: number): Float32Array {
  const vector = new Float32Array(dimensions);
  for (let start = firstToken * dimensions, left = tokens; left > 0; start += dimensions, left--) {
    for (let at = 0; at < dimensions; at++) vector[at] += hidden[start + at];
  }
  let squares = 0;
  for (let at = 0; at < dimensions; at++) squares += vector[at] * vector[at];
  const scale = 1 / Math.sqrt(squares);
  for (let at = 0; at < dimensions; at++) vector[at] *= scale;
  return vector;
}

export async function loadPeer({ packagePath, sessionOptions, path, threads }: PeerSettings): Promise<RunBatch> {
  const ort = createRequire(import.meta.url)(packagePath) as Ort;
  const session = await ort.InferenceSession.create(path, { intraOpNumThreads: threads, ...sessionOptions });
  return async (batch) => {
    const length = Math.max(...batch.map((ids) => ids.length));
    const [ids, mask, types] = [0, 1, 2].map(() => new BigInt64Array(batch.length * length));
    batch.forEach((text, row) => {
      text.forEach((id, at) => (ids[row * length + at] = BigInt(id)));
      mask.fill(1n, row * length, row * length + text.length);
    });
    const feed = (values: BigInt64Array): unknown => new ort.Tensor('int64', values, [batch.length, length]);
    const outputs = await session.run({
      input_ids: feed(ids),
      attention_mask: feed(mask),
      token_type_ids: feed(types),
    });
    return batch.map((text, row) => pool(outputs[session.outputNames[0]].data, row * length, text.length));
  };
}
