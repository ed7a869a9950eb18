// The environment variables.
export interface Settings {
  /** A name on the hub, or a folder. */
  readonly model: string;
  /** What requests call it. */
  readonly modelName: string;
  readonly host: string;
  readonly port: number;
  readonly maxBodyBytes: number;
  /** Of the bodies of all unfinished requests, and of the answers that are still being sent. */
  readonly maxBytesInFlight: number;
  readonly maxInputs: number;
  readonly maxQueue: number;
  readonly logLevel: string;
}

export function readSettings(env: NodeJS.ProcessEnv): Settings {
  const wholeNumber = (name: string, byDefault: number, least = 1): number => {
    const text = env[name] || String(byDefault);
    if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
    throw new RangeError(`${name} must be a whole number of at least ${least}, not "${text}"`);
  };
  const model = env.MODEL || 'sentence-transformers/all-MiniLM-L6-v2';
  const maxBodyBytes = wholeNumber('MAX_BODY_BYTES', 1 << 20);
  return {
    model,
    modelName: env.MODEL_NAME || model,
    host: env.HOST || '127.0.0.1',
    port: wholeNumber('PORT', 8080, 0),
    maxBodyBytes,
    maxBytesInFlight: wholeNumber('MAX_BYTES_IN_FLIGHT', Math.max(16 << 20, 2 * maxBodyBytes), 2 * maxBodyBytes),
    maxInputs: wholeNumber('MAX_INPUTS', 128),
    maxQueue: wholeNumber('MAX_QUEUE', 128),
    logLevel: env.LOG_LEVEL || 'info',
  };
}
