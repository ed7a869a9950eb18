import { bytesPerElement, dtypes } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { native } from './addon.js';

/** In place of a buffer's number: the queue's working memory. */
export const arenaBuffer = -1;

/** Likewise: a scan's window, by its position among those of the plan. */
export function windowBuffer(position: number): number {
  return arenaBuffer - 1 - position;
}

let prebuiltIds: ReadonlyMap<string, number> | undefined;

export function prebuiltKernel(name: string): number {
  prebuiltIds ??= new Map(native().engine.kernelNames.map((kernel, id) => [kernel, id]));
  const id = prebuiltIds.get(name);
  if (id === undefined) throw new Error(`the addon has no kernel named ${name}: it may be from another version`);
  return id;
}

/** Writes the table that native/runtime/plan.cc reads. After `launch` come its operands, its sizes and its scalars. */
export class PlanWriter {
  private readonly words: number[];

  constructor(arenaBytes: number) {
    this.words = [arenaBytes];
  }

  get length(): number {
    return this.words.length;
  }

  launch(kernel: number, operands: number, sizes: number, scalars: number): void {
    this.words.push(kernel, operands, sizes, scalars);
  }

  /** `base` is in bytes, and `offset` in elements. Returns the position of their sum. The shape and strides go last. */
  operand(buffer: number, base: number, offset: number, dtype: DType, shape: number[], strides: number[]): number {
    const position = this.words.length + 1;
    this.words.push(buffer, base + offset * bytesPerElement[dtype], dtypes.indexOf(dtype), shape.length);
    this.words.push(...shape, ...strides);
    return position;
  }

  /** Returns its position in the table. */
  number(value: number): number {
    return this.words.push(value) - 1;
  }

  finish(): Float64Array {
    return new Float64Array(this.words);
  }
}
