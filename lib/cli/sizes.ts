// The --size option.
import type { OnnxValue } from '../onnx/index.js';
import { UsageError } from './command.js';

/** A symbolic size's value, or a whole input's shape, by its name. */
export type Sizes = Map<string, number[]>;

export function parseSizes(texts: readonly string[]): Sizes {
  return new Map(
    texts.map((text) => {
      const parts = /^(.+)=(\d{1,9}(?:x\d{1,9})*)$/.exec(text);
      if (parts === null) throw new UsageError(`--size takes a name and a size, such as batch=8, not "${text}"`);
      return [parts[1], parts[2].split('x').map(Number)];
    }),
  );
}

export function checkSizes(sizes: Sizes, inputs: readonly OnnxValue[]): void {
  for (const [key, { length }] of sizes) {
    if (inputs.some(({ name, shape }) => name === key || (length === 1 && shape.includes(key)))) continue;
    throw new UsageError(`--size: the model has no input or symbolic size "${key}"`);
  }
}
