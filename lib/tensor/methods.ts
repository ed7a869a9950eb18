// Makes each function whose first parameter is `input` a method of Tensor as well.
import { backendOf, isDevice } from '../backend/devices.js';
import type { Device } from '../backend/devices.js';
import * as views from '../ops/views.js';
import type { DType } from '../support/dtype.js';
import { applyRule } from './apply.js';
import { checkArity, checkDType } from './arguments.js';
import * as functions from './functions/on-input.js';
import { contiguousForm } from './host.js';
import { castTo } from './promotion.js';
import { Tensor } from './tensor.js';

interface Conversions {
  /** The same values in another dtype, or on another device. */
  to(input: Tensor, target: DType | Device): Tensor;
  /** `to('float32')`. */
  float(input: Tensor): Tensor;
}

/** Always a new handle, so that disposing of the result spares the input. */
function convert(input: Tensor, dtype: DType): Tensor {
  return input.dtype === dtype ? applyRule(views.squeezeRule, [input], { dims: [] }) : castTo(input, dtype);
}

const conversions: Conversions = {
  to(input, target) {
    checkArity('to', arguments, 2);
    if (!isDevice(target)) return convert(input, checkDType('to', target));
    const to = backendOf(target);
    if (to.device === input.device) return convert(input, input.dtype);
    const view = contiguousForm(input.device, input.materialise('transfer'));
    return new Tensor(input.type, to.device, to.fromHost(backendOf(input.device).toHost(view)));
  },
  float(input) {
    checkArity('float', arguments, 1);
    return convert(input, 'float32');
  },
};

const notMethods = ['where'] as const;

type Functions = Omit<typeof functions & Conversions, (typeof notMethods)[number]>;

/** A mapped type would keep only the last overload of these, and no type parameter. */
interface SpeltOut {
  median(): Tensor;
  median(dim: number, options?: functions.ReduceOptions): functions.Extremes;
  unique<const Options extends functions.UniqueOptions = { dim?: number }>(
    options?: Options,
  ): functions.UniqueResult<Options>;
}

export type TensorMethods = SpeltOut & {
  readonly [Name in keyof Omit<Functions, keyof SpeltOut>]: Functions[Name] extends (
    input: never,
    ...rest: infer Rest
  ) => infer Result
    ? (...rest: Rest) => Result
    : never;
};

type AnyFunction = (...args: unknown[]) => unknown;

for (const group of [functions, conversions]) {
  for (const [name, call] of Object.entries(group) as [string, AnyFunction][]) {
    if (notMethods.some((excluded) => excluded === name)) continue;
    const method = function (this: Tensor, ...rest: unknown[]): unknown {
      return call(this, ...rest);
    };
    Object.defineProperty(method, 'name', { value: name });
    Object.defineProperty(Tensor.prototype, name, { value: method, writable: true, configurable: true });
  }
}
