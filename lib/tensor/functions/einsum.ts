// Records the permutes, sums and matmuls that one would write by hand, so that the passes recognise them alike.
import { diagonalRule } from '../../ops/slicing.js';
import { getKnown } from '../../support/collections.js';
import { describeValue } from '../../support/describe.js';
import { categoryOf, promoteTypes } from '../../support/dtype.js';
import { applyRule, checkTensor } from '../apply.js';
import { checkArity } from '../arguments.js';
import { nameOfLabel, parseEquation } from '../equation.js';
import { castTo } from '../promotion.js';
import type { Tensor } from '../tensor.js';

type Labels = readonly number[];

/** A tensor with a label for each dimension. */
interface Term {
  readonly tensor: Tensor;
  readonly labels: Labels;
}

type Sizes = ReadonlyMap<number, number>;

const without = (labels: Labels, others: Labels): Labels => labels.filter((label) => !others.includes(label));
const within = (labels: Labels, others: Labels): Labels => labels.filter((label) => others.includes(label));

function sizesOf(terms: readonly Term[]): Sizes {
  const sizes = new Map<number, number>();
  for (const { tensor, labels } of terms) {
    labels.forEach((label, dim) => {
      const size = tensor.type.shape[dim];
      const inOperand = tensor.type.shape[labels.indexOf(label)];
      const known = inOperand === size ? (sizes.get(label) ?? 1) : inOperand;
      if (inOperand !== size || (known !== size && known !== 1 && size !== 1))
        throw new RangeError(`einsum: ${nameOfLabel(label)} has the sizes ${known} and ${size}`);
      if (known === 1) sizes.set(label, size);
    });
  }
  return sizes;
}

function permuted(tensor: Tensor, dims: readonly number[]): Tensor {
  return dims.every((dim, at) => dim === at) ? tensor : tensor.permute(dims);
}

/** In the order of `wanted`. A label that the term lacks gets a size of 1, unless broadcasting would add that. */
function arranged({ tensor, labels }: Term, wanted: Labels): Tensor {
  const dims = within(wanted, labels).map((label) => labels.indexOf(label));
  const first = wanted.findIndex((label) => labels.includes(label));
  let result = permuted(tensor, dims);
  for (let at = first; at >= 0 && at < wanted.length; at++) {
    if (!labels.includes(wanted[at])) result = result.unsqueeze(at - first);
  }
  return result;
}

/** Takes the diagonal wherever a label repeats. */
function diagonals(term: Term): Term {
  const { tensor, labels } = term;
  const second = labels.findIndex((label, dim) => labels.indexOf(label) !== dim);
  if (second < 0) return term;
  const first = labels.indexOf(labels[second]);
  const others = [...labels.keys()].filter((dim) => dim !== first && dim !== second);
  const flat = permuted(tensor, [...others, first, second]).flatten(-2);
  return diagonals({
    tensor: applyRule(diagonalRule, [flat, tensor], { dim: first }),
    labels: [...others, first].map((dim) => labels[dim]),
  });
}

/** Removes the dimensions that broadcast. */
function squeezed(term: Term, sizes: Sizes): Term {
  const { tensor, labels } = term;
  const repeated = labels.filter((label, dim) => tensor.type.shape[dim] !== getKnown(sizes, label));
  if (repeated.length === 0) return term;
  return { tensor: tensor.squeeze(repeated.map((label) => labels.indexOf(label))), labels: without(labels, repeated) };
}

function summedExcept(term: Term, kept: Labels): Term {
  const { tensor, labels } = term;
  const dims = without(labels, kept).map((label) => labels.indexOf(label));
  return dims.length === 0 ? term : { tensor: tensor.sum(dims), labels: within(labels, kept) };
}

/** Makes one dimension of the `count` that come before the last `after`. */
function merged(tensor: Tensor, count: number, after: number): Tensor {
  if (count === 0) return tensor.unsqueeze(-1 - after);
  return count === 1 ? tensor : tensor.flatten(-count - after, -1 - after);
}

/** The reverse of `merged`. */
function parted(tensor: Tensor, labels: Labels, after: number, sizes: Sizes): Tensor {
  if (labels.length === 0) return tensor.squeeze(-1 - after);
  if (labels.length === 1) return tensor;
  const parts = labels.map((label) => getKnown(sizes, label));
  return tensor.unflatten(-1 - after, parts);
}

/** Multiplies two terms, and sums over the labels that are not kept. */
function contracted(first: Term, second: Term, kept: Labels, sizes: Sizes): Term {
  const a = summedExcept(first, [...kept, ...second.labels]);
  const b = summedExcept(second, [...kept, ...first.labels]);
  const shared = within(a.labels, b.labels);
  const [batch, depth] = [within(shared, kept), without(shared, kept)];
  const [rows, columns] = [without(a.labels, shared), without(b.labels, shared)];
  const [left, right] = [a.tensor.dtype, b.tensor.dtype];
  // Unlike in `mul`, an operand with no dimensions has its full say in the dtype.
  const factor = (term: Term, labels: Labels): Tensor => castTo(arranged(term, labels), promoteTypes(left, right));
  if (depth.length === 0) {
    const labels = within([...new Set(kept)], [...a.labels, ...columns]);
    return { tensor: factor(a, labels).mul(factor(b, labels)), labels };
  }
  // A sum may have turned one side's integers into int64.
  if (left === right ? left === 'bool' : categoryOf(left) !== 1 || categoryOf(right) !== 1)
    throw new TypeError(`einsum: cannot multiply ${left} by ${right}`);
  const matrices = (term: Term, down: Labels, across: Labels): Tensor => {
    const tensor = factor(term, [...batch, ...down, ...across]);
    return merged(merged(tensor, across.length, 0), down.length, 1);
  };
  const products = matrices(a, rows, depth).matmul(matrices(b, depth, columns));
  return {
    tensor: parted(parted(products, rows, 1, sizes), columns, 0, sizes),
    labels: [...batch, ...rows, ...columns],
  };
}

/**
 * Sums products of the operands over the letters that the result lacks, as in `einsum('bij,bjk->bik', [a, b])`.
 * `...` stands for dimensions that broadcast. The operands are multiplied from left to right.
 */
export function einsum(equation: string, operands: readonly Tensor[]): Tensor {
  checkArity('einsum', arguments, 2);
  if (!Array.isArray(operands))
    throw new TypeError(`einsum: expected an array of tensors, not ${describeValue(operands)}`);
  const tensors = Array.from(operands as readonly Tensor[], (operand) => checkTensor('einsum', operand));
  const ranks = tensors.map(({ type }) => type.shape.length);
  const { inputs, output } = parseEquation(equation, ranks);
  const labelled = tensors.map((tensor, at) => ({ tensor, labels: inputs[at] }));
  const sizes = sizesOf(labelled);
  const terms = labelled.map((term) => squeezed(diagonals(term), sizes));
  const whole = terms.reduce((done, next, at) =>
    contracted(done, next, [...output, ...terms.slice(at + 1).flatMap(({ labels }) => labels)], sizes),
  );
  const result = arranged(summedExcept(whole, output), output);
  return result === tensors[0] ? result.to(result.dtype) : result;
}
