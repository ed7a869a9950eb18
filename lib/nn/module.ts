import { widened } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { checkDevice } from '../tensor/arguments.js';
import { Tensor } from '../tensor/index.js';
import type { Device } from '../tensor/index.js';
import { loadState, moveState } from './state.js';
import type { LoadStateOptions, LoadStateResult, Slot } from './state.js';

const maxDepth = 64;

function collectSlots(owner: Module, path: readonly string[], slots: Slot[]): Slot[] {
  if (path.length > maxDepth) {
    const start = path.slice(0, 6).join('.');
    throw new RangeError(`modules are nested over ${maxDepth} deep, at ${start}...: does one hold its parent?`);
  }
  for (const [field, value] of Object.entries(owner) as [string, unknown][]) {
    if (Tensor.is(value)) {
      const dtypeFor = (offered: DType): DType => {
        if (!owner.takesHalfFloats(field)) return value.dtype;
        return widened(offered) === widened(value.dtype) ? offered : widened(value.dtype);
      };
      slots.push({ key: [...path, field].join('.'), owner, field, value, dtypeFor });
    } else if (value instanceof Module) {
      collectSlots(value, [...path, field], slots);
    }
  }
  return slots;
}

/**
 * The base of layers and models. Its state is its own fields that hold a tensor or another module. `#private` fields
 * are no part of it.
 */
export class Module {
  /** The tensors of this module and of those in it, under PyTorch's keys, such as `layers.0.weight`. */
  stateDict(): Record<string, Tensor> {
    return Object.fromEntries(collectSlots(this, [], []).map(({ key, value }) => [key, value]));
  }

  /** Puts the tensors into their fields, with no copy. If any does not fit, it throws and changes nothing. */
  loadStateDict(weights: Readonly<Record<string, Tensor>>, options?: LoadStateOptions): LoadStateResult {
    return loadState(collectSlots(this, [], []), weights, options);
  }

  /** Moves the state to a device, and returns this module. One with tensors in `#private` fields overrides it. */
  to(device: Device): this {
    moveState(collectSlots(this, [], []), checkDevice(device));
    // Their state has moved. This is for what overrides do.
    for (const child of Object.values(this)) if (child instanceof Module) child.to(device);
    return this;
  }

  /** @internal Whether `forward` takes this field in 16 bits where it computes in float32. */
  takesHalfFloats(_field: string): boolean {
    return false;
  }
}
