export interface Limits {
  /** Of a JSON body. */
  readonly maxBodyBytes: number;
  /** Of an upload of sound, and of its length. */
  readonly maxAudioBytes: number;
  readonly maxAudioSeconds: number;
  /** Of the bodies and the answers of all unfinished requests. */
  readonly maxBytesInFlight: number;
  /** Texts in one request. */
  readonly maxInputs: number;
  /** Calls that wait or run, for each model. */
  readonly maxQueue: number;
  /** For a client to send its request, and in all to fall behind with reading its answer. */
  readonly clientSeconds: number;
  /** For the requests in progress to finish in. */
  readonly shutdownSeconds: number;
}

export const defaultLimits: Limits = {
  maxBodyBytes: 4 << 20,
  maxAudioBytes: 25 << 20,
  maxAudioSeconds: 1800,
  maxBytesInFlight: 64 << 20,
  maxInputs: 2048,
  maxQueue: 128,
  clientSeconds: 30,
  shutdownSeconds: 20,
};

export interface ServerSettings extends Limits {
  readonly apiKeys: readonly string[];
  /** Whether, with no keys, it answers others than this machine's own programs. */
  readonly isOpen: boolean;
  /** Gets each failure that is the server's fault. */
  readonly report: (error: unknown) => void;
}
