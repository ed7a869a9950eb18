// Moves the elements of small tensors on the host. Exporters lay a list of paddings out as a matrix to reorder it. What
// is wrong or too large gives undefined.
import { range } from '../../support/collections.js';
import { countOf, maxKnownElements } from '../values.js';
import type { Element, Known } from '../values.js';
import { axisOf, rankOf } from './operator.js';
import { axesOf } from './shape-rules.js';
import type { Shape, Span } from './shape-rules.js';

/** An empty tensor may have long axes, which are walked all the same. */
function isSmall(shape: Shape): boolean {
  return countOf(shape.map((size) => size || 1)) <= maxKnownElements;
}

/** Takes the positions along a dimension, and lays them out in these sizes. */
function picked(input: Known, dim: number, sizes: Shape, positionAt: (at: number) => number): Known | undefined {
  const { shape } = input.type;
  const result = shape.toSpliced(dim, 1, ...sizes);
  if (!isSmall(result)) return undefined;
  const [count, inner] = [countOf(sizes), countOf(shape.slice(dim + 1))];
  const elements: Element[] = [];
  for (let at = 0, total = countOf(result); at < total; at++) {
    const row = Math.floor(at / inner);
    const source = Math.floor(row / count) * shape[dim] + positionAt(row % count);
    elements.push(input.elements[source * inner + (at % inner)]);
  }
  return input.with(elements, result);
}

export function gathered(input: Known, indices: Known, axis: number): Known | undefined {
  const dim = axisOf(axis, rankOf(input));
  const [size, positions] = [input.type.shape[dim], indices.elements.map(Number)];
  if (positions.some((position) => position < -size || position >= size)) return undefined;
  return picked(input, dim, indices.type.shape, (at) => (positions[at] + size) % size);
}

export function sliced(input: Known, spans: readonly Span[]): Known | undefined {
  return spans.reduce<Known | undefined>(
    (part, { dim, first, step, length }) => part && picked(part, dim, [length], (at) => first + at * step),
    input,
  );
}

export function tiled(input: Known, repeats: Shape): Known | undefined {
  const { shape } = input.type;
  if (repeats.length !== shape.length || repeats.some((times) => times < 0)) return undefined;
  return shape.reduce<Known | undefined>(
    (part, size, dim) => part && picked(part, dim, [size * repeats[dim]], (at) => at % size),
    input,
  );
}

export function permuted(input: Known, order: Shape): Known | undefined {
  const { shape } = input.type;
  if (order.length !== shape.length || !isSmall(shape)) return undefined;
  const dims = axesOf(order, shape.length);
  let positions = [0];
  for (const dim of dims) {
    const stride = countOf(shape.slice(dim + 1));
    positions = positions.flatMap((start) => range(shape[dim]).map((at) => start + at * stride));
  }
  return input.with(
    positions.map((position) => input.elements[position]),
    dims.map((dim) => shape[dim]),
  );
}

export function joined(parts: readonly Known[], axis: number): Known | undefined {
  if (parts.length === 0) return undefined;
  const [{ dtype, type }] = parts;
  const dim = axisOf(axis, type.shape.length);
  const shape = type.shape.with(dim, 0);
  for (const part of parts) {
    if (part.dtype !== dtype || rankOf(part) !== shape.length) return undefined;
    if (shape.some((size, at) => at !== dim && size !== part.type.shape[at])) return undefined;
    shape[dim] += part.type.shape[dim];
  }
  if (!isSmall(shape)) return undefined;
  const elements: Element[] = [];
  for (let row = 0, rows = countOf(shape.slice(0, dim)); row < rows; row++) {
    for (const part of parts) {
      const length = part.elements.length / rows;
      for (let at = 0; at < length; at++) elements.push(part.elements[row * length + at]);
    }
  }
  return parts[0].with(elements, shape);
}
