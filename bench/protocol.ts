/** What the harness and a contender's process say to each other: one JSON value a line, one reply per request. */

/** Requests arrive on standard input. Replies have a descriptor of their own, because libraries print. */
export const replyDescriptor = 3;

/** Small programs that each lean on one op. */
type OperatorKind = 'log-mel-400' | 'log-mel-2048' | 'graph-step' | 'hamming-search' | 'float-search';

/** The model families. Each worker has one loader for each, but decoders have workers of their own. */
export type ModelKind =
  | OperatorKind
  | 'text-encoder'
  | 'image-classifier'
  | 'image-embedder'
  | 'three-op'
  | 'alibi-window'
  | 'towers'
  | 'lstm'
  | 'norm-gate'
  | 'decoder';

export interface Input {
  readonly dtype: 'int64' | 'float32';
  readonly shape: readonly number[];
  /** The values, as base64 of their bytes. */
  readonly base64: string;
}

/** Inputs under the names that the PyTorch model and its ONNX export give them. */
export type Inputs = Readonly<Record<string, Input>>;

export interface Output {
  readonly shape: readonly number[];
  /** The float32 values, as base64 of their bytes. */
  readonly base64: string;
}

/** How a call's inputs and result cross between the caller and the library. */
export interface Passing {
  /** The inputs are the library's own tensors already, as they are in the middle of a program. */
  readonly held?: boolean;
  /** The result is complete, but stays the library's own tensor. Only tracefuse copies on a read, so only it differs. */
  readonly unread?: boolean;
  /** tracefuse takes the caller's arrays over and gives them back, in place of copying. The peers always share them. */
  readonly transfer?: boolean;
}

export interface LoadRequest<Settings = unknown> {
  readonly kind: ModelKind;
  readonly path: string;
  readonly threads: number;
  readonly settings: Settings;
}

export interface Turn {
  readonly warmMs: number;
  readonly timedMs: number;
  readonly minSamples: number;
  /** A sample is the mean of this many calls, so that it includes their share of garbage collection. */
  readonly callsPerSample: number;
}

export interface Operations {
  /** Imports the library and loads the weights. A decoder may say how many bytes of them a step reads. */
  load: { request: LoadRequest; reply: { version: string; weightBytes?: number } };
  /** Keeps inputs under a name, and times the first call on them, until its kernels are ready. */
  prepare: { request: { name: string; inputs: Inputs; passing: Passing }; reply: { seconds: number } };
  /** Makes untimed calls for `warmMs`, then timed ones for `timedMs`, and for at least `minSamples`. */
  time: { request: { name: string } & Turn; reply: { ms: number[] } };
  output: { request: { name: string }; reply: Output };
  /** One untimed call on any inputs. A decoder gives the log-probability of each of their tokens but the first. */
  evaluate: { request: { inputs: Inputs }; reply: Output };
}

export type Operation = keyof Operations;
export type Request = { [Op in Operation]: { op: Op } & Operations[Op]['request'] }[Operation];
export type Reply<Op extends Operation = Operation> = Operations[Op]['reply'];

export function toBase64({ buffer, byteOffset, byteLength }: ArrayBufferView): string {
  return Buffer.from(buffer, byteOffset, byteLength).toString('base64');
}

export function fromBase64(base64: string): ArrayBuffer {
  // The copy is aligned, which a pooled Buffer need not be.
  return new Uint8Array(Buffer.from(base64, 'base64')).buffer;
}
