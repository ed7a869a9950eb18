// One node as a function over numbered slots. It runs on every call, so all that can be settled before is.
import { quote } from './errors.js';
import type { GraphNode } from './graph.js';
import type { NodeInfo } from './node-info.js';
import { hostOperators } from './operators/host.js';
import type { Operator, Results } from './operators/operator.js';
import { Known } from './values.js';
import type { Value } from './values.js';

/** Each variable's value in one call. Slot 0 stays empty, for the inputs that are left out. */
export type Frame = (Value | undefined)[];

type Convert = (frame: Frame) => unknown;

function checkCounts({ inputs, outputs }: GraphNode, { parameters, rest, maxOutputs = 1 }: Operator): void {
  if (rest === undefined && inputs.length > parameters.length)
    throw new RangeError(`it has ${inputs.length} inputs, and takes at most ${parameters.length}`);
  if (outputs.length > maxOutputs) throw new RangeError(`it has ${outputs.length} outputs, and gives ${maxOutputs}`);
  for (let at = 0; at < Math.max(parameters.length, inputs.length); at++) {
    if (inputs[at] === undefined && parameters[at]?.isOptional !== true) throw new TypeError(`input ${at} is missing`);
  }
}

function convertersFor({ parameters, rest }: Operator, slots: readonly number[]): Convert[] {
  const converters = parameters.map(({ convert }, at): Convert => {
    const slot = slots[at] ?? 0;
    return slot === 0 ? () => undefined : (frame) => convert(frame[slot] as Value);
  });
  if (rest === undefined) return converters;
  const others = slots.slice(parameters.length);
  return [...converters, (frame) => others.map((slot) => rest.convert(frame[slot] as Value))];
}

/** The usual counts are spelled out, which spares an array. */
function caller(compute: (...inputs: unknown[]) => Results, converters: readonly Convert[]): (frame: Frame) => Results {
  const [first, second] = converters;
  if (converters.length === 1) return (frame) => compute(first(frame));
  if (converters.length === 2) return (frame) => compute(first(frame), second(frame));
  return (frame) => compute(...converters.map((convert) => convert(frame)));
}

export function stepFor(
  node: GraphNode,
  operator: Operator,
  info: NodeInfo,
  slots: readonly number[],
): (frame: Frame) => Results {
  checkCounts(node, operator);
  const onTensors = caller(operator.prepare(info) as (...inputs: unknown[]) => Results, convertersFor(operator, slots));
  const { unread } = info;
  if (unread.length > 0) throw new TypeError(`the attribute ${unread.map(quote).join(', ')} is not supported`);

  const onHost = hostOperators.get(node.op)?.(info, node.outputs[0]?.isRead);
  info.close();
  if (onHost === undefined) return onTensors;
  return (frame) => {
    for (const slot of slots) if (slot !== 0 && !(frame[slot] instanceof Known)) return onTensors(frame);
    return onHost(slots.map((slot) => frame[slot] as Known)) ?? onTensors(frame);
  };
}
