// Branches and loops that stay in the graph. Their callbacks are traced once, in eager code too.
import type { Device } from '../../backend/devices.js';
import { formatType } from '../../ir/shape.js';
import * as ops from '../../ops/control.js';
import { describeValue } from '../../support/describe.js';
import { checkSignal } from '../../support/signal.js';
import { apply } from '../apply.js';
import { checkArity, checkFlag, checkOptions } from '../arguments.js';
import { flatten } from '../nested.js';
import type { Flattened, Tensors } from '../nested.js';
import { asOneGraph } from '../one-graph.js';
import { castTo } from '../promotion.js';
import { activeRecorder } from '../recorder.js';
import { applyOwner, traceRegion } from '../regions.js';
import type { Placeholders, RegionOptions } from '../regions.js';
import { Tensor } from '../tensor.js';
import { where } from './binary.js';
import { arange, full } from './create.js';

/** As `NoInfer`, which as the type of a rest parameter refuses a callback that takes fewer. */
type Given<T> = [T][T extends unknown ? 0 : never];

export interface WhileLoopOptions {
  /** Stops the loop at its next round. Reading one of its results then throws the signal's reason. */
  signal?: AbortSignal;
}

export interface ScanOptions {
  /** Goes from the last row to the first. Each `y` still has the position of its `x`. */
  reverse?: boolean;
}

function checkCallbacks(op: string, callbacks: Readonly<Record<string, unknown>>): void {
  for (const [name, value] of Object.entries(callbacks))
    if (typeof value !== 'function')
      throw new TypeError(`${op}: ${name} must be a function, not ${describeValue(value)}`);
}

function checkArray(what: string, value: unknown): void {
  if (Array.isArray(value)) return;
  throw new TypeError(`${what} must be an array, not ${Tensor.is(value) ? 'a tensor' : describeValue(value)}`);
}

/** One bool with no dimensions. */
function asPredicate(what: string, value: Tensor): Tensor {
  if (!Tensor.is(value)) throw new TypeError(`${what} must be a tensor or a boolean, not ${describeValue(value)}`);
  if (value.type.shape.some((size) => size !== 1))
    throw new RangeError(
      `${what} must have one element, and is ${formatType(value.type)}. Reduce it with any() or all()`,
    );
  return castTo(value.type.shape.length === 0 ? value : value.reshape([]), 'bool');
}

/** 2 ** 32 over the golden ratio, as an int32. Its multiples lie far apart. */
const spread = -0x61c8_8647;

/** Each round draws with a key of its own. Its last word is the high one of the generator's count, which no count reaches. */
function loopRegion(op: string, name: string, device: Device): RegionOptions {
  let round: Tensor | undefined;
  const rekey = (key: Tensor, make: Placeholders): Tensor => {
    round ??= make.scalar('int64').to('int32').add(1);
    return where(arange(4, { device }).eq(3), key.mul(spread).add(round), key);
  };
  return { op, name, device, rekey };
}

function nextCarried<T>(op: string, name: string, returned: T, first: Flattened<T>): readonly Tensor[] {
  const { structure, tensors } = flatten(`${op}: what ${name} returns`, returned);
  if (structure === first.structure) return tensors;
  throw new TypeError(`${op}: ${name} must return what is carried as it got it, ${first.structure}, not ${structure}`);
}

/**
 * Gives `whenTrue(...operands)` or `whenFalse(...operands)`, by a tensor of one element, with no graph break. Both
 * functions are traced and must give the same shapes and dtypes. Only the ops of the branch that is taken are run.
 */
export function cond<Operands extends readonly unknown[] = [], Result extends Tensors = Tensor>(
  predicate: Tensor | boolean,
  whenTrue: (...operands: Given<Operands>) => Result,
  whenFalse: (...operands: Given<Operands>) => Result,
  operands?: readonly [...Operands],
): Result {
  checkArity('cond', arguments, 4);
  checkCallbacks('cond', { whenTrue, whenFalse });
  if (operands !== undefined) checkArray('cond: the operands', operands);
  const given = (operands ?? []) as unknown as Given<Operands>;
  if (typeof predicate === 'boolean') return (predicate ? whenTrue : whenFalse)(...given);

  const returned: Flattened<Result>[] = [];
  const results = asOneGraph(() => {
    const flag = asPredicate('cond: the predicate', predicate);
    const regions = [whenTrue, whenFalse].map((branch, at) => {
      const name = `the ${at === 0} branch`;
      return traceRegion({ op: 'cond', name, device: flag.device }, (make) => {
        const args = given.map((each) => (Tensor.is(each) ? make.capture(each) : each)) as unknown as Given<Operands>;
        return (returned[at] = flatten(`cond: what ${name} returns`, branch(...args))).tensors;
      });
    });
    const [one, other] = returned.map(({ structure }) => structure);
    if (one !== other) throw new TypeError(`cond: the true branch returns ${one}, and the false one ${other}`);
    const control = applyOwner(ops.cond, [flag], regions, {});
    return regions[0].results.map((like, index) => apply(ops.result, [control, like], { index }));
  });
  return returned[0].around(results);
}

/**
 * Replaces `carried` with `body(...carried)` for as long as `condition(...carried)` holds, and gives the last of them.
 * Both functions are traced once, and the loop runs in native code. What is carried keeps its shapes and dtypes.
 */
export function whileLoop<Carried extends readonly Tensors[]>(
  condition: (...carried: Given<Carried>) => Tensor | boolean,
  body: (...carried: Given<Carried>) => readonly Tensors[],
  carried: readonly [...Carried],
  options?: WhileLoopOptions,
): Carried {
  const op = 'whileLoop';
  checkArity(op, arguments, 4);
  checkCallbacks(op, { condition, body });
  checkArray('whileLoop: what is carried', carried);
  const { signal } = checkOptions(op, options, ['signal']);
  checkSignal(op, signal);
  const first = flatten('whileLoop: what is carried', carried as unknown as Carried);
  if (first.tensors.length === 0) throw new TypeError('whileLoop: what is carried has no tensor');
  const [{ device }] = first.tensors;
  const parameters = (make: Placeholders): Given<Carried> =>
    first.around(first.tensors.map((tensor) => make.like(tensor))) as Given<Carried>;

  const results = asOneGraph(() => {
    const test = traceRegion(loopRegion(op, 'the condition', device), (make) => {
      const holds = condition(...parameters(make));
      if (typeof holds === 'boolean') return [full([], holds, { device })];
      return [asPredicate('whileLoop: what the condition returns', holds)];
    });
    const round = traceRegion(loopRegion(op, 'the body', device), (make) =>
      nextCarried<readonly Tensors[]>(op, 'the body', body(...parameters(make)), first),
    );
    const control = applyOwner(ops.whileLoop, first.tensors, [test, round], {});
    if (signal !== undefined) activeRecorder()?.onSignal?.(signal);
    return first.tensors.map((like, index) => apply(ops.result, [control, like], { index }));
  });
  return first.around(results);
}

/**
 * Calls `combine(carry, x)` for each row `x` of `xs`. It returns the next carry and a `y`, and `scan` gives the last
 * carry and the `y`s stacked. `combine` is traced once, and the loop runs in native code.
 */
export function scan<Carry extends Tensors, X extends Tensors, Y extends Tensors>(
  combine: (carry: Carry, x: X) => readonly [Carry, Y],
  initial: Carry,
  xs: X,
  options?: ScanOptions,
): [Carry, Y] {
  checkArity('scan', arguments, 4);
  checkCallbacks('scan', { combine });
  const { reverse = false } = checkOptions('scan', options, ['reverse']);
  checkFlag('scan', 'reverse', reverse);
  const [first, scanned] = [flatten('scan: the initial carry', initial), flatten('scan: xs', xs)];
  ops.checkScanned(scanned.tensors.map(({ type }) => type));
  const [leading] = scanned.tensors;
  const carries = first.tensors.length;

  const stacked: Flattened<Y>[] = [];
  const results = asOneGraph(() => {
    const round = traceRegion(loopRegion('scan', 'the body', leading.device), (make) => {
      const carry = first.around(first.tensors.map((tensor) => make.like(tensor)));
      const returned = combine(carry, scanned.around(scanned.tensors.map((tensor) => make.rowOf(tensor))));
      if (!Array.isArray(returned) || (returned.length as number) !== 2)
        throw new TypeError('scan: the body must return a pair, [carry, y]');
      stacked.push(flatten('scan: y', returned[1]));
      return [...nextCarried('scan', 'the body', returned[0], first), ...stacked[0].tensors];
    });
    const control = applyOwner(ops.scan, [...first.tensors, ...scanned.tensors], [round], { carries, reverse });
    return round.results.map((like, index) =>
      apply(ops.result, index < carries ? [control, first.tensors[index]] : [control, like, leading], { index }),
    );
  });
  return [first.around(results), stacked[0].around(results.slice(carries))];
}
