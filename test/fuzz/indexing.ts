// Reads and writes at indices, on registers of any shape. Each result keeps its last size, and its whole numbers.
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

const asRows = (x: Tensor) => (x.ndim > 1 ? x : x.unsqueeze(0));

/** Up to three rows of `x`, chosen by its values and counted from the end. Some are the same. */
const someRows = (x: Tensor) =>
  x.flatten(1).sum(1).argsort().slice(0, 0, 3).div(2, { roundingMode: 'floor' }).bitwiseNot();

/**
 * `row` is a vector of the last size. The index that comes from `position` is on the host, and may be out of range. In a
 * body it may not: there it would throw on a read, and in the reference at the op.
 */
export function indexForms(x: Tensor, row: Tensor, position: number, isInBody: boolean) {
  const rows = asRows(x);
  const onHost = ((position % 7) - 3) % (isInBody ? Math.max(rows.size(0), 1) : Infinity);
  const between = Array.from({ length: rows.ndim - 2 }, () => null);
  const columns = () => row.argsort().neg();
  return [
    () => rows.index([someRows(rows)]),
    () => rows.index([null, ...between, columns()]),
    () => rows.index([someRows(rows).unsqueeze(1), ...between, columns()]).movedim(1, -1),
    () => rows.index([tf.tensor([BigInt(onHost), 0n])]),
    () => rows.index([-1]),
  ];
}

export function indexPutForms(x: Tensor, row: Tensor, scalar: number) {
  const rows = asRows(x);
  const between = Array.from({ length: rows.ndim - 2 }, () => null);
  return [
    () => rows.indexPut([someRows(rows)], row),
    () => rows.indexPut([someRows(rows)], row, { accumulate: true }),
    () => rows.indexPut([someRows(rows), ...between, row.argmax().neg()], scalar, { accumulate: true }),
    () => x.indexPut([x.lt(0)], scalar),
    () => rows.indexPut([rows.sum(-1).gt(0)], row),
  ];
}

/** Their shapes depend on the data, so they break the graph. */
export function maskForms(x: Tensor) {
  const rows = asRows(x);
  const mask = rows.sum(-1).gt(0);
  return [() => rows.index([mask]), () => rows.indexPut([mask], rows.index([mask]).neg())];
}
