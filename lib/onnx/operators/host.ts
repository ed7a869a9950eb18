// Shape arithmetic on plain numbers, so that it makes neither kernels nor graph breaks. Each rule covers what exporters
// do with shapes. For anything else it gives undefined, and the operator's form for tensors runs, or names the fault.
import { range, sameItems } from '../../support/collections.js';
import { isFloat } from '../../support/dtype.js';
import type { DType } from '../../support/dtype.js';
import type { NodeInfo } from '../node-info.js';
import { countOf, maxKnownElements } from '../values.js';
import type { Known } from '../values.js';
import { gathered, joined, permuted, sliced, tiled } from './host-layout.js';
import { rankOf } from './operator.js';
import { fillOf } from './shapes.js';
import {
  expanded,
  matrixShape,
  rangeLength,
  reshapeRule,
  spansOf,
  splitRule,
  squeezed,
  unsqueezed,
} from './shape-rules.js';
import type { Shape } from './shape-rules.js';

/** An optional input that is left out is undefined. */
type OnHost = (inputs: readonly Known[]) => Known | Known[] | undefined;

/** `isRead`: JavaScript will need the result's elements. */
type Rule = (node: NodeInfo, isRead: boolean) => OnHost | undefined;

/** The nearest value of each dtype, or undefined where kernels must decide. */
const roundings: Readonly<Partial<Record<DType, (value: number) => number | undefined>>> = {
  float32: Math.fround,
  float64: (value) => value,
  int64: (value) => (Math.abs(value) <= Number.MAX_SAFE_INTEGER ? Math.trunc(value) + 0 : undefined),
  int32: (value) => (Math.abs(value) < 2 ** 31 ? Math.trunc(value) + 0 : undefined),
  bool: (value) => Number(value !== 0),
};

function numbersOf(known: Known | undefined): number[] | undefined {
  return known?.elements.map(Number);
}

function isVector({ type }: Known): boolean {
  return type.shape.length === 1;
}

/** Operands have one shape, or a single element. */
function mapElements(
  inputs: readonly Known[],
  dtype: DType,
  compute: (...elements: number[]) => number | boolean,
): Known | undefined {
  const round = roundings[dtype];
  let { shape } = inputs[0].type;
  for (const { type } of inputs)
    if (type.shape.length > shape.length || countOf(shape) === 1) shape = expanded(shape, type.shape);
  const fits = inputs.every(({ type, elements }) => elements.length === 1 || sameItems(type.shape, shape));
  if (round === undefined || !fits) return undefined;
  const results: number[] = [];
  for (let at = 0, count = countOf(shape); at < count; at++) {
    const elements = inputs.map((input) => input.elements[input.elements.length === 1 ? 0 : at]);
    if (!elements.every((element) => typeof element === 'number')) return undefined;
    const result = round(Number(compute(...elements)));
    if (result === undefined) return undefined;
    results.push(result);
  }
  return inputs[0].with(results, shape, dtype);
}

function arithmetic(compute: (...elements: number[]) => number | boolean, result?: DType): Rule {
  return () => (inputs) =>
    inputs.length > 0 && inputs.length <= maxKnownElements && inputs.every(({ dtype }) => dtype === inputs[0].dtype)
      ? mapElements(inputs, result ?? inputs[0].dtype, compute)
      : undefined;
}

// These four are the kernels' own, where JavaScript's differ at NaN, infinity or the sign of zero.
function larger(a: number, b: number): number {
  return a < b || Number.isNaN(b) ? b : a;
}

function smaller(a: number, b: number): number {
  return b < a || Number.isNaN(b) ? b : a;
}

function remainder(a: number, b: number): number {
  const rest = a % b;
  return rest !== 0 && rest < 0 !== b < 0 ? rest + b : rest;
}

function power(base: number, exponent: number): number {
  return base === 1 || (base === -1 && Math.abs(exponent) === Infinity) ? 1 : base ** exponent;
}

export function castOnHost(input: Known, dtype: DType | undefined): Known | undefined {
  return dtype === input.dtype ? input : dtype && mapElements([input], dtype, (x) => x);
}

function reshaped(input: Known, asked: Shape): Known | undefined {
  const open = asked.indexOf(-1);
  const shape = open < 0 ? asked : asked.with(open, input.elements.length / -countOf(asked));
  const fits = shape.every((size) => Number.isInteger(size) && size > 0) && countOf(shape) === input.elements.length;
  return fits && shape.length <= 2 ? input.with(input.elements, shape) : undefined;
}

function filled(fill: Known, shape: Shape): Known | undefined {
  const fits = fill.elements.length === 1 && shape.length === 1 && shape[0] >= 0 && shape[0] <= maxKnownElements;
  return fits
    ? fill.with(
        range(shape[0]).map(() => fill.elements[0]),
        shape,
      )
    : undefined;
}

function isFirstAxis(axis: number | undefined): boolean {
  return axis === undefined || axis === 0 || axis === -1;
}

function withAxes(rule: (shape: Shape, axes: Shape | undefined) => Shape): Rule {
  return (node) => {
    const listed = node.ints('axes');
    return ([input, axes]) => input.with(input.elements, rule(input.type.shape, numbersOf(axes) ?? listed));
  };
}

function reduction(combine: (a: number, b: number) => number): Rule {
  return (node) => {
    const [listed, shape] = [node.ints('axes'), node.flag('keepdims', true) ? [1] : []];
    if (node.flag('noop_with_empty_axes')) return undefined;
    return ([input, axes]) => {
      const asked = numbersOf(axes) ?? listed ?? [];
      if (!isVector(input) || input.dtype !== 'int64' || input.elements.length === 0) return undefined;
      // A step that is not exact spoils the total, even if that is small again.
      const total = input.elements.map(Number).reduce((a, b) => (Number.isSafeInteger(a) ? combine(a, b) : NaN));
      const fits = asked.length <= 1 && isFirstAxis(asked[0]) && input.elements.every(Number.isSafeInteger);
      return fits && Number.isSafeInteger(total) ? input.with([total + 0], shape) : undefined;
    };
  };
}

/** A result whose length follows a size stays a tensor unless it is read. The graph would otherwise change with it. */
function whereRead(rule: Rule): Rule {
  return (node, isRead) => (isRead ? rule(node, isRead) : undefined);
}

/** A matrix is more often a small weight than a list of paddings, and a part of one would be new data in each call. */
function onVectorsOrWhereRead(rule: Rule): Rule {
  return (node, isRead) => {
    const onHost = rule(node, isRead);
    if (isRead || onHost === undefined) return onHost;
    return (inputs) => (inputs.length > 0 && isVector(inputs[0]) ? onHost(inputs) : undefined);
  };
}

const rules: Record<string, Rule> = {
  Abs: arithmetic(Math.abs),
  Add: arithmetic((a, b) => a + b),
  And: arithmetic((a, b) => a & b),
  Ceil: arithmetic(Math.ceil),
  Div: arithmetic((a, b) => a / b),
  Equal: arithmetic((a, b) => a === b, 'bool'),
  Floor: arithmetic(Math.floor),
  Greater: arithmetic((a, b) => a > b, 'bool'),
  GreaterOrEqual: arithmetic((a, b) => a >= b, 'bool'),
  Less: arithmetic((a, b) => a < b, 'bool'),
  LessOrEqual: arithmetic((a, b) => a <= b, 'bool'),
  Max: arithmetic((...all) => all.reduce(larger)),
  Min: arithmetic((...all) => all.reduce(smaller)),
  Mul: arithmetic((a, b) => a * b),
  Neg: arithmetic((a) => -a),
  Not: arithmetic((a) => a === 0),
  Or: arithmetic((a, b) => a | b),
  Reciprocal: arithmetic((a) => 1 / a),
  Sqrt: arithmetic(Math.sqrt),
  Sub: arithmetic((a, b) => a - b),
  Xor: arithmetic((a, b) => a ^ b),
  Mod: (node, isRead) => arithmetic(node.flag('fmod') ? (a, b) => a % b : remainder)(node, isRead),
  Pow: () => (inputs) => (isFloat(inputs[0].dtype) ? mapElements(inputs, inputs[0].dtype, power) : undefined),
  Where: () => (inputs) => mapElements(inputs, inputs[1].dtype, (condition, a, b) => (condition === 0 ? b : a)),
  Clip(node) {
    // Before that, the bounds are attributes.
    if (node.opset < 11) return undefined;
    return ([input, min, max]) => {
      const [low, high] = [numbersOf(min) ?? [-Infinity], numbersOf(max) ?? [Infinity]];
      if (low.length !== 1 || high.length !== 1) return undefined;
      return mapElements([input], input.dtype, (x) => smaller(larger(x, low[0]), high[0]));
    };
  },

  Identity:
    () =>
    ([input]) =>
      input,
  Cast(node) {
    const dtype = node.dtype('to');
    return ([input]) => castOnHost(input, dtype);
  },

  ReduceMax: reduction((a, b) => Math.max(a, b)),
  ReduceMin: reduction((a, b) => Math.min(a, b)),
  ReduceProd: reduction((a, b) => a * b),
  ReduceSum: reduction((a, b) => a + b),

  Squeeze: withAxes(squeezed),
  Unsqueeze: withAxes(unsqueezed),
  Reshape(node) {
    const rule = reshapeRule(node);
    return ([input, shape]) => reshaped(input, rule(input.type.shape, shape.elements.map(Number)));
  },
  Flatten: whereRead((node) => {
    const axis = node.int('axis', 1);
    return ([input]) => input.with(input.elements, matrixShape(input.type.shape, axis));
  }),
  Transpose: whereRead((node) => {
    const order = node.ints('perm');
    return ([input]) => permuted(input, order ?? range(rankOf(input)).reverse());
  }),
  Tile: whereRead(
    () =>
      ([input, repeats]) =>
        tiled(input, repeats.elements.map(Number)),
  ),
  Concat: onVectorsOrWhereRead((node) => {
    const axis = node.int('axis');
    return (parts) => joined(parts, axis);
  }),
  Gather: onVectorsOrWhereRead((node) => {
    const axis = node.int('axis', 0);
    return ([input, indices]) => (isFloat(indices.dtype) ? undefined : gathered(input, indices, axis));
  }),
  Slice: onVectorsOrWhereRead((node) => {
    const listed = ['starts', 'ends', 'axes', 'steps'].map((name) => node.ints(name));
    return ([input, ...given]) => {
      const [starts, ends, axes, steps] = listed.map((list, at) => numbersOf(given[at]) ?? list);
      return starts && ends && sliced(input, spansOf(input.type.shape, starts, ends, axes, steps));
    };
  }),
  Split(node) {
    const rule = splitRule(node);
    if (!isFirstAxis(node.int('axis', 0))) return undefined;
    return ([input, given]) => {
      const { elements } = input;
      const lengths = rule(elements.length, numbersOf(given));
      if (!isVector(input) || lengths.some((length) => length < 0)) return undefined;
      let end = 0;
      const parts = lengths.map((length) => input.with(elements.slice(end, (end += length)), [length]));
      return end === elements.length ? parts : undefined;
    };
  },

  ConstantOfShape: whereRead((node) => {
    const fill = fillOf(node);
    return ([shape]) => filled(fill, shape.elements.map(Number));
  }),
  Expand: whereRead(
    () =>
      ([input, shape]) =>
        filled(input, expanded(input.type.shape, shape.elements.map(Number))),
  ),
  Range: whereRead(() => (inputs) => {
    const [start, limit, delta] = inputs.map(({ elements }) => Number(elements[0]));
    if (isFloat(inputs[0].dtype) || ![start, limit, delta, limit - start].every(Number.isSafeInteger)) return undefined;
    const length = rangeLength(start, limit, delta);
    return length > maxKnownElements
      ? undefined
      : inputs[0].with(
          range(length).map((at) => start + at * delta),
          [length],
        );
  }),
};

export const hostOperators: ReadonlyMap<string, Rule> = new Map(Object.entries(rules));
