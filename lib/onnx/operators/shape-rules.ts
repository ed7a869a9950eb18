// What an operator does to a shape, shared by its form for tensors and its form on the host.
import { range } from '../../support/collections.js';
import type { NodeInfo } from '../node-info.js';
import { countOf } from '../values.js';
import { axisOf, checkLength } from './operator.js';

export type Shape = readonly number[];

export function axesOf(axes: readonly number[], rank: number): number[] {
  const dims = axes.map((axis) => axisOf(axis, rank));
  if (dims.some((dim, at) => dims.indexOf(dim) !== at))
    throw new RangeError(`[${axes.join(', ')}] names an axis twice`);
  return dims;
}

export function squeezed(shape: Shape, axes: readonly number[] | undefined): number[] {
  if (axes === undefined || axes.length === 0) return shape.filter((size) => size !== 1);
  const dims = axesOf(axes, shape.length);
  if (dims.some((dim) => shape[dim] !== 1))
    throw new RangeError(`cannot remove the axes [${axes.join(', ')}] of [${shape.join(', ')}]`);
  return shape.filter((_, dim) => !dims.includes(dim));
}

export function unsqueezed(shape: Shape, axes: readonly number[] | undefined): number[] {
  if (axes === undefined) throw new TypeError('the axes are missing');
  const rank = shape.length + axes.length;
  const dims = axesOf(axes, rank);
  let next = 0;
  return range(rank).map((dim) => (dims.includes(dim) ? 1 : shape[next++]));
}

/** A 0 copies the input's size, unless `allowzero` is set. A -1 stays. */
export function reshapeRule(node: NodeInfo): (shape: Shape, asked: Shape) => Shape {
  const keepsZeros = node.flag('allowzero');
  return (shape, asked) =>
    keepsZeros || !asked.includes(0)
      ? asked
      : asked.map((size, dim) => (size === 0 ? shape[axisOf(dim, shape.length)] : size));
}

export function matrixShape(shape: Shape, axis: number): Shape {
  const at = axis === shape.length ? axis : axisOf(axis, shape.length);
  return [countOf(shape.slice(0, at)), countOf(shape.slice(at))];
}

/** Unlike PyTorch's `expand`, a 1 keeps the input's size. */
export function expanded(shape: Shape, asked: Shape): number[] {
  const rank = Math.max(shape.length, asked.length);
  return range(rank).map((dim) => {
    const size = asked.at(dim - rank) ?? 1;
    if (size < 0) throw new RangeError(`cannot expand to [${asked.join(', ')}]`);
    return size === 1 ? (shape.at(dim - rank) ?? 1) : size;
  });
}

/** The positions `first`, `first + step` and so on, along a dimension. */
export interface Span {
  readonly dim: number;
  readonly first: number;
  readonly step: number;
  readonly length: number;
}

/** As in onnxruntime, the largest int32 or int64 is an open end backwards too. The specification would give nothing. */
export function isOpenEnd(end: number): boolean {
  return end === 2 ** 31 - 1 || end === 2 ** 63;
}

function spanOf(dim: number, size: number, start: number, end: number, step: number): Span {
  if (step === 0) throw new RangeError('a step is 0');
  const clip = (bound: number, lowest: number): number =>
    Math.min(Math.max(bound < 0 ? bound + size : bound, lowest), step > 0 ? size : size - 1);
  const [first, last] = [clip(start, 0), step < 0 && isOpenEnd(end) ? -1 : clip(end, step > 0 ? 0 : -1)];
  return { dim, first, step, length: Math.max(Math.ceil((last - first) / step), 0) };
}

export function spansOf(shape: Shape, starts: Shape, ends: Shape, axes?: Shape, steps?: Shape): Span[] {
  const dims = axesOf(axes ?? range(starts.length), shape.length);
  checkLength('starts', starts, dims.length);
  checkLength('ends', ends, dims.length);
  if (steps) checkLength('steps', steps, dims.length);
  return dims.map((dim, at) => spanOf(dim, shape[dim], starts[at], ends[at], steps?.[at] ?? 1));
}

export function rangeLength(start: number, limit: number, delta: number): number {
  const length = Math.ceil((limit - start) / delta);
  if (!Number.isFinite(length)) throw new RangeError(`cannot go from ${start} to ${limit} in steps of ${delta}`);
  return Math.max(length, 0);
}

/** The lengths of the parts, from the input, the attribute or their number. */
export function splitRule(node: NodeInfo): (size: number, given: Shape | undefined) => Shape {
  const [listed, count] = [node.ints('split'), node.outputCount];
  if (node.int('num_outputs', count) !== count) throw new RangeError(`num_outputs is not its ${count} outputs`);
  return (size, given = listed) => {
    const each = Math.ceil(size / count);
    const lengths = given?.length ? given : range(count).map((part) => Math.max(Math.min(each, size - part * each), 0));
    if (lengths.length !== count) throw new RangeError(`${lengths.length} parts do not fit ${count} outputs`);
    return lengths;
  };
}
