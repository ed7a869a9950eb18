// Patterns over a graph's nodes, matched backwards from a result.
import { sameItems } from '../support/collections.js';
import type { GraphNode, Variable } from './graph.js';
import { NodeInfo } from './node-info.js';
import type { ModelContext } from './node-info.js';
import { constantOf } from './operators/shapes.js';
import { countOf, toElements, toTensorValue } from './values.js';

export interface Match {
  readonly context: ModelContext;
  bound: ReadonlyMap<string, Variable>;
}

export type Pattern = (variable: Variable, match: Match) => boolean;

/** No pattern needs a larger constant. */
const maxConstantElements = 2 ** 16;

/** What an attribute means when it is left out, in the operators that patterns name. */
const defaults: Readonly<Record<string, number>> = {
  axis: 0,
  keepdims: 1,
  noop_with_empty_axes: 0,
  start: 0,
  new_axis: 0,
};

/** Those that `op` does not compare. */
const otherAttributes = ['axes', 'allowzero', 'to', 'saturate'];

/** Looks through `Identity`. */
function originOf(variable: Variable): Variable {
  let origin = variable;
  while (origin.producer?.op === 'Identity' && origin.producer.inputs[0])
    [origin] = origin.producer.inputs as Variable[];
  return origin;
}

export function infoOf(node: GraphNode, { context }: Match): NodeInfo {
  return new NodeInfo(node, context, () => {
    throw new Error('a pattern runs no graph');
  });
}

/** Looks through a cast too, which leaves the small whole numbers in patterns as they are. */
export function numbersOf(variable: Variable | undefined, match: Match): number[] | undefined {
  let origin = variable && originOf(variable);
  const [uncast] = origin?.producer?.op.startsWith('Cast') ? origin.producer.inputs : [];
  origin = uncast ? originOf(uncast) : origin;
  const value = origin?.producer?.op === 'Constant' ? constantOf(infoOf(origin.producer, match)) : origin?.constant;
  if (value === undefined || countOf(toTensorValue(value).type.shape) > maxConstantElements) return undefined;
  return toElements(value).map(Number);
}

export const anything: Pattern = () => true;

export function constantWhere(holds: (numbers: readonly number[], match: Match) => boolean): Pattern {
  return (variable, match) => {
    const numbers = numbersOf(variable, match);
    return numbers !== undefined && holds(numbers, match);
  };
}

export function constant(...expected: number[]): Pattern {
  return constantWhere((numbers) => sameItems(numbers, expected));
}

/** The same variable wherever the name appears. */
export function named(name: string, pattern = anything): Pattern {
  return (variable, match) => {
    const [origin, earlier] = [originOf(variable), match.bound.get(name)];
    if (earlier !== undefined) return earlier === origin && pattern(origin, match);
    match.bound = new Map(match.bound).set(name, origin);
    return pattern(origin, match);
  };
}

/** The first that matches. */
export function either(...patterns: Pattern[]): Pattern {
  return (variable, match) => {
    const { bound } = match;
    return patterns.some((pattern) => {
      if (pattern(variable, match)) return true;
      match.bound = bound;
      return false;
    });
  };
}

function allMatch(variables: readonly (Variable | undefined)[], patterns: readonly Pattern[], match: Match): boolean {
  return variables.length === patterns.length && variables.every((each, at) => each && patterns[at](each, match));
}

function producerOf(variable: Variable, name: string): GraphNode | undefined {
  const { producer } = originOf(variable);
  return producer?.op === name ? producer : undefined;
}

function hasAttributes({ attributes }: GraphNode, expected: Readonly<Record<string, number>>): boolean {
  return [...attributes.keys(), ...Object.keys(expected)].every(
    (name) =>
      otherAttributes.includes(name) ||
      (attributes.get(name)?.value ?? defaults[name]) === (expected[name] ?? defaults[name]),
  );
}

export function op(
  name: string,
  inputs: readonly Pattern[],
  attributes: Readonly<Record<string, number>> = {},
): Pattern {
  return (variable, match) => {
    const node = producerOf(variable, name);
    return node !== undefined && hasAttributes(node, attributes) && allMatch(node.inputs, inputs, match);
  };
}

/** With one axis, which is an attribute or an input, by the opset. */
export function opOnAxis(
  name: string,
  input: Pattern,
  axis: number,
  attributes?: Readonly<Record<string, number>>,
): Pattern {
  const listsAxis: Pattern = (variable) => {
    const axes = producerOf(variable, name)?.attributes.get('axes');
    return axes?.kind === 'ints' && sameItems(axes.value, [axis]);
  };
  const asAttribute = op(name, [input], attributes);
  return either(
    op(name, [input, constant(axis)], attributes),
    (variable, match) => listsAxis(variable, match) && asAttribute(variable, match),
  );
}

/** An `If` with one output. */
export function branch(condition: Pattern, then: Pattern, otherwise: Pattern): Pattern {
  return (variable, match) => {
    const node = producerOf(variable, 'If');
    const results = ['then_branch', 'else_branch'].flatMap((name) => node?.subgraphs.get(name)?.outputs ?? []);
    return node !== undefined && allMatch([...node.inputs, ...results], [condition, then, otherwise], match);
  };
}

/** A `Loop` that runs `count` times, carries nothing, and stacks what each round gives. */
export function stacking(counter: string, count: Pattern, each: Pattern): Pattern {
  return (variable, match) => {
    const node = producerOf(variable, 'Loop');
    const body = node?.subgraphs.get('body');
    if (node === undefined || body === undefined) return false;
    const patterns = [named(counter), anything, count, constant(1), constant(1), each];
    return allMatch([...body.inputs, ...node.inputs, ...body.outputs], patterns, match);
  };
}

export interface Counting {
  readonly counter: string;
  readonly from: Pattern;
  readonly below: Pattern;
  /** The value that the loop builds up, which is its result. */
  readonly state: string;
  readonly first: Pattern;
  readonly next: Pattern;
}

/** A `Loop` that carries a counter and one more value, in either order, while the counter is below a bound. */
export function counting({ counter, from, below, state, first, next }: Counting): Pattern {
  const following = op('Add', [named(counter), constant(1)]);
  const starts = either(op('Less', [from, below]), constant(1));
  const patterns = [named(counter), named(state), from, first, following, op('Less', [following, below]), starts, next];
  return (variable, match) => {
    const node = producerOf(variable, 'Loop');
    const body = node?.subgraphs.get('body');
    if (node?.outputs.length !== 2 || node.inputs[0] !== undefined || body === undefined) return false;
    const [{ inputs, outputs }, at] = [body, node.outputs.indexOf(originOf(variable))];
    const carried = [inputs[3 - at], inputs[2 + at], node.inputs[3 - at], node.inputs[2 + at], outputs[2 - at]];
    return allMatch([...carried, outputs[0], node.inputs[1], outputs[1 + at]], patterns, match);
  };
}
