/** What the harness and a contender's process say to each other: one JSON value a line, one reply per request. */

/** Requests arrive on standard input. Replies have a descriptor of their own, because libraries print. */
export const replyDescriptor = 3;

/** The model families. Each worker has one loader for each. */
export type ModelKind = 'text-encoder';

export interface Input {
  readonly dtype: 'int64';
  readonly shape: readonly number[];
  readonly values: readonly number[];
}

/** Inputs under the names that transformers and its ONNX exports give them. */
export type Inputs = Readonly<Record<string, Input>>;

export interface Output {
  readonly shape: readonly number[];
  /** The float32 values, as base64 of their bytes. */
  readonly base64: string;
}

export interface LoadRequest<Settings = unknown> {
  readonly kind: ModelKind;
  readonly path: string;
  readonly threads: number;
  readonly settings: Settings;
}

export interface Operations {
  /** Imports the library and loads the weights. */
  load: { request: LoadRequest; reply: { version: string } };
  /** Keeps inputs under a name, and times the first call on them, until its kernels are ready. */
  prepare: { request: { name: string; inputs: Inputs }; reply: { seconds: number } };
  /** Makes untimed calls for `warmMs`, then timed ones for `timedMs`, and at least `minCalls` of those. */
  time: { request: { name: string; warmMs: number; timedMs: number; minCalls: number }; reply: { ms: number[] } };
  output: { request: { name: string }; reply: Output };
}

export type Operation = keyof Operations;
export type Request = { [Op in Operation]: { op: Op } & Operations[Op]['request'] }[Operation];
export type Reply<Op extends Operation = Operation> = Operations[Op]['reply'];
