// Joining and splitting the tensors of a tree along dimension 0.
import { sameItems } from '../support/collections.js';
import { describeValue } from '../support/describe.js';
import { cat, Tensor } from '../tensor/index.js';
import { sameForm } from './tree.js';
import type { Tree } from './tree.js';

/** A tensor with no dimensions has no rows to join, and counts as any other value. */
export function hasRows(leaf: unknown): leaf is Tensor {
  return Tensor.is(leaf) && leaf.shape.length > 0;
}

/** The same elements, which stay when the owner of the other tensor disposes of it. */
export function retain(tensor: Tensor): Tensor {
  return new Tensor(tensor.type, tensor.device, tensor.materialise('eagerUse'));
}

export function mapRows({ form, leaves }: Tree, change: (rows: Tensor, position: number) => Tensor): Tree {
  return { form, leaves: leaves.map((leaf, position) => (hasRows(leaf) ? change(leaf, position) : leaf)) };
}

export function rowsOfArguments({ leaves }: Tree): number {
  const tensors = leaves.filter(hasRows);
  if (tensors.length === 0) throw new TypeError('batched: a call needs a tensor with a dimension to join along');
  const odd = tensors.find(({ shape }) => shape[0] !== tensors[0].shape[0]);
  if (odd === undefined) return tensors[0].shape[0];
  const shapes = [tensors[0], odd].map(({ shape }) => `[${shape.join(', ')}]`).join(' and ');
  throw new RangeError(`batched: arguments of ${shapes} differ in rows. Let the function capture what calls share`);
}

/** Anything else in a result, such as a sum over the batch, would hand one caller the data of the others. */
export function checkResultRows({ leaves }: Tree, rows: number): void {
  for (const leaf of leaves) {
    if (leaf === undefined || leaf === null || (hasRows(leaf) && leaf.shape[0] === rows)) continue;
    if (!Tensor.is(leaf)) throw new TypeError(`batched: a result must hold only tensors, not ${describeValue(leaf)}`);
    throw new RangeError(`batched: a result of [${leaf.shape.join(', ')}] does not have the arguments' ${rows} rows`);
  }
}

export function canJoin(a: Tree, b: Tree): boolean {
  const agree = (leaf: unknown, other: unknown): boolean =>
    hasRows(leaf) && hasRows(other)
      ? leaf.dtype === other.dtype &&
        leaf.device === other.device &&
        sameItems(leaf.shape.slice(1), other.shape.slice(1))
      : Object.is(leaf, other);
  return sameForm(a.form, b.form) && a.leaves.every((leaf, position) => agree(leaf, b.leaves[position]));
}

/** The trees can be joined. */
export function joinRows(trees: readonly Tree[]): Tree {
  if (trees.length === 1) return trees[0];
  return mapRows(trees[0], (_, position) => cat(trees.map(({ leaves }) => leaves[position] as Tensor)));
}

/** Each part is a copy: a view would keep the whole batch alive. */
export function splitRows(tree: Tree, counts: readonly number[]): Tree[] {
  if (counts.length === 1) return [mapRows(tree, retain)];
  let end = 0;
  return counts.map((count) => {
    end += count;
    return mapRows(tree, (rows) => cat([rows.slice(0, end - count, end)]));
  });
}

/** Resolves when the tensors are computed, and rejects with any error in their data. It reads one element of each. */
export async function computed({ leaves }: Tree): Promise<void> {
  const corner = (whole: Tensor): Tensor => whole.shape.reduce((part, _, dim) => part.slice(dim, 0, 1), whole);
  await Promise.all(leaves.filter(hasRows).map((rows) => corner(rows).data()));
}
