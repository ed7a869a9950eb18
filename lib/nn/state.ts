// Matches a checkpoint's tensors to a module's fields.
import { types } from 'node:util';
import { getOrAdd, sameItems } from '../support/collections.js';
import { describeValue } from '../support/describe.js';
import { categoryOf, isDType, isFloat } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { checkFlag, checkOptions } from '../tensor/arguments.js';
import { Tensor } from '../tensor/index.js';
import type { Device } from '../tensor/index.js';
import { weightsChanged } from '../tensor/weights.js';

export interface LoadStateOptions {
  /** With `false`, missing and extra keys are returned instead of refused. */
  strict?: boolean;
  /** From a key of the checkpoint to the module's. `undefined` leaves the tensor out. */
  rename?: (key: string) => string | undefined;
}

export interface LoadStateResult {
  missingKeys: string[];
  unexpectedKeys: string[];
}

/** A field that holds a tensor. */
export interface Slot {
  readonly key: string;
  readonly owner: object;
  readonly field: string;
  readonly value: Tensor;
  /** The dtype in which it keeps a tensor of the offered one. */
  readonly dtypeFor: (offered: DType) => DType;
}

const op = 'loadStateDict';

function renamed(weights: Readonly<Record<string, Tensor>>, rename: LoadStateOptions['rename']): Map<string, Tensor> {
  if (types.isPromise(weights)) throw new TypeError(`${op}: the weights are a promise: await it`);
  if (typeof weights !== 'object' || weights === null || Symbol.iterator in weights || Tensor.is(weights)) {
    throw new TypeError(`${op}: expected a plain object of tensors, not ${describeValue(weights)}`);
  }
  if (rename !== undefined && typeof rename !== 'function') {
    throw new TypeError(`${op}: rename must be a function, not ${describeValue(rename)}`);
  }
  const offered = new Map<string, Tensor>();
  for (const [original, value] of Object.entries(weights)) {
    const key = rename === undefined ? original : rename(original);
    if (key === undefined) continue;
    if (typeof key !== 'string') throw new TypeError(`${op}: rename gave ${describeValue(key)} for "${original}"`);
    if (!Tensor.is(value)) throw new TypeError(`${op}: "${original}" is ${describeValue(value)}, not a tensor`);
    if (offered.has(key)) throw new TypeError(`${op}: rename gave "${key}" twice, the second time for "${original}"`);
    offered.set(key, value);
  }
  return offered;
}

function describeTensor({ dtype, shape }: Tensor): string {
  return `${dtype}[${shape.join(', ')}]`;
}

function isWritable({ owner, field }: Slot): boolean {
  return Object.getOwnPropertyDescriptor(owner, field)?.writable === true;
}

function misfitsOf(slot: Slot, offered: Tensor): string[] {
  const { key, value } = slot;
  // Integers in place of floats are quantised weights, which mean nothing without their scales.
  if (!sameItems(offered.shape, value.shape) || categoryOf(offered.dtype) !== categoryOf(value.dtype)) {
    return [`${key} is ${describeTensor(offered)}, where the module has ${describeTensor(value)}`];
  }
  return isWritable(slot) ? [] : [`${key} is read-only in the module`];
}

/** Moves or converts each tensor once, so that tied weights stay tied. */
function mover(): (value: Tensor, target: Device | DType) => Tensor {
  const moved = new Map<Device | DType, Map<Tensor, Tensor>>();
  return (value, target) => {
    if (value.device === target || value.dtype === target) return value;
    const copies = getOrAdd(moved, target, () => new Map<Tensor, Tensor>());
    return getOrAdd(copies, value, () => value.to(target));
  };
}

/** As in PyTorch, a dtype is for the floats alone. */
export function moveState(slots: readonly Slot[], target: Device | DType): void {
  const move = mover();
  const moving = slots.filter(({ value }) =>
    isDType(target) ? isFloat(value.dtype) && value.dtype !== target : value.device !== target,
  );
  const fixed = moving.find((slot) => !isWritable(slot));
  if (fixed !== undefined) throw new TypeError(`to: ${fixed.key} is read-only in the module`);
  // The device can run out of memory, so all move before the first change.
  const moved = moving.map(({ value }) => move(value, target));
  moving.forEach(({ owner, field }, index) => Reflect.set(owner, field, moved[index]));
}

export function loadState(
  slots: readonly Slot[],
  weights: Readonly<Record<string, Tensor>>,
  options: LoadStateOptions | undefined,
): LoadStateResult {
  const { strict = true, rename } = checkOptions(op, options, ['strict', 'rename']);
  checkFlag(op, 'strict', strict);
  const offered = renamed(weights, rename);

  // Fields that hold the same tensor are tied, and a checkpoint has it under only one of their keys.
  const replacements = new Map<Tensor, Tensor | undefined>();
  for (const { key, value } of slots) replacements.set(value, replacements.get(value) ?? offered.get(key));
  const matches: [Slot, Tensor][] = [];
  const missingKeys: string[] = [];
  for (const slot of slots) {
    const match = offered.get(slot.key) ?? replacements.get(slot.value);
    if (match === undefined) missingKeys.push(slot.key);
    else matches.push([slot, match]);
  }
  const known = new Set(slots.map(({ key }) => key));
  const unexpectedKeys = [...offered.keys()].filter((key) => !known.has(key));

  const problems = matches.flatMap(([slot, match]) => misfitsOf(slot, match));
  if (strict && unexpectedKeys.length > 0) problems.unshift(`extra keys: ${unexpectedKeys.join(', ')}`);
  if (strict && missingKeys.length > 0) problems.unshift(`missing keys: ${missingKeys.join(', ')}`);
  if (problems.length > 0) throw new RangeError(`${op}: the weights do not fit:\n  ${problems.join('\n  ')}`);

  const move = mover();
  // A module that is on a GPU stays there. One on the CPU takes the weights where they are.
  const onDeviceOf = ({ device }: Tensor, match: Tensor): Tensor => (device === 'cpu' ? match : move(match, device));
  // A conversion can throw, so all come before the first change.
  const converted = matches.map(([slot, match]) => move(onDeviceOf(slot.value, match), slot.dtypeFor(match.dtype)));
  matches.forEach(([{ owner, field }], index) => Reflect.set(owner, field, converted[index]));
  weightsChanged();
  return { missingKeys, unexpectedKeys };
}
