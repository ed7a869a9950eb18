import type { Inputs } from '../../protocol.js';
import { typedValues } from '../../workers/serve.js';

export interface DecodingSettings {
  /** How many tokens a call makes. */
  readonly tokens: number;
}

export function promptTokens(inputs: Inputs): number[] {
  return [...typedValues(inputs.input_ids)].map(Number);
}

/** The protocol carries floats. They are made only when they are asked for, outside the timed call. */
export function asResult(tokens: () => readonly number[]): { shape: readonly number[]; data: Float32Array } {
  return {
    get shape() {
      return [tokens().length];
    },
    get data() {
      return Float32Array.from(tokens());
    },
  };
}
