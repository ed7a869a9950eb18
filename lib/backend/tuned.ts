// Launches of the hand-written kernels that eager and compiled programs share.
import { contiguousLayout, permuteLayout } from '../ir/layout.js';
import type { Layout } from '../ir/layout.js';
import type { Node, NodeOf, NodeWith, Scalar } from '../ir/node.js';
import { byteLengthOf } from '../ir/shape.js';
import { plus, product, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { fillsVectors } from '../loops/access.js';
import { expandPlace, freshPlace, placeIn } from '../loops/place.js';
import type { Place } from '../loops/place.js';
import { causalOffset } from '../ops/attention.js';
import type { AttentionAttrs } from '../ops/attention.js';
import { maxTensorBytes } from '../support/limits.js';
import type { EagerPlanner } from './eager-planner.js';
import { packedShape } from './packed.js';
import type { Launch } from './program.js';

export function scalarOf(node: Node): Scalar {
  if (node.kind !== 'scalar') throw new Error(`a kernel needs a scalar, not the result of ${node.op.name}`);
  return node.attrs.value;
}

function isConcrete(layout: Layout): layout is Layout<number> {
  return [...layout.shape, ...layout.strides, layout.offset].every((size) => typeof size === 'number');
}

/** In elements. A few columns are padded to a whole panel, which for a long vector is many times its size. */
const maxFreePadding = 1 << 18;

/** The packed form of a right operand, if it is a fixed matrix in an input. */
function packedPlace({ allocation: { dtype, input }, ...layout }: Place): Place | undefined {
  if (input === undefined || dtype === 'float64' || layout.shape.length !== 2 || !isConcrete(layout)) return undefined;
  const shape = packedShape(layout.shape);
  const padding = product(shape) - product(layout.shape);
  const wasteful = padding > Math.max(product(layout.shape), maxFreePadding);
  if (wasteful || byteLengthOf({ shape, dtype }) > maxTensorBytes) return undefined;
  return placeIn({ dtype, length: product(shape), input, packedFrom: layout }, contiguousLayout(shape));
}

/** The part of a launch that the matmul core reads. The epilogue's operands and sizes go after it. */
export function matmulCore(left: Place, rights: readonly Place[], isWeight: (right: Place) => boolean): Launch {
  const packed = rights.flatMap((right) => {
    const place = packedPlace(right);
    return place !== undefined && isWeight(right) ? [place] : [];
  });
  const allPacked = packed.length === rights.length;
  const columns = rights.map(({ shape }) => shape[shape.length - 1]);
  return {
    kernel: 'matmul',
    operands: [left, ...(allPacked ? packed : rights)],
    sizes: [rights.length, Number(allPacked), ...columns],
    scalars: [],
    // With few rows, reading the right operands is what takes the time.
    work: rights.reduce<Size>((total, { shape }) => plus(total, product(shape)), 0),
    multiplyAdds: times(product(left.shape), columns.reduce(plus)),
  };
}

/** The same for any node of the kind that takes an epilogue. */
export function productCore(
  node: NodeOf<'matmul'>,
  placeOf: (input: Node) => Place,
  isWeight: (right: Place) => boolean,
): Launch {
  const [left, ...rights] = node.inputs.map(placeOf);
  return matmulCore(left, rights, isWeight);
}

/** The core cuts its columns at each operand's start, and float64 ones in the middle of a vector. */
export function hasAlignedBlocks({ dtype, inputs: [, ...rights] }: NodeOf<'matmul'>): boolean {
  return dtype !== 'float64' && rights.every(({ shape }) => fillsVectors(shape[shape.length - 1]));
}

export function planMatmul(planner: EagerPlanner, left: Place, rights: Place[], epilogue: Place[]): Place {
  const core = matmulCore(left, rights, planner.isWeight);
  return planner.add({ ...core, operands: [...core.operands, ...epilogue] });
}

export function planProduct(planner: EagerPlanner, node: NodeOf<'matmul'>): Place {
  const core = productCore(node, (input) => planner.placeOf(input), planner.isWeight);
  return planner.add({ ...core, operands: [...core.operands, freshPlace(node)] });
}

/** Heads are stored inside positions, so that the usual transpose and reshape that follow are free. */
export function attentionPlace({ shape: [batch, heads, queries, features], dtype }: NodeWith<unknown>): Place {
  const stored = freshPlace({ shape: [batch, queries, heads, features], dtype });
  return placeIn(stored.allocation, permuteLayout(stored, [0, 2, 1, 3]));
}

export function attentionLaunch(
  node: NodeWith<AttentionAttrs>,
  placeOf: (input: Node) => Place,
  output: Place,
): Launch {
  const [query, key, value, scale, mask] = node.inputs;
  const [batch, heads, queries, valueFeatures] = node.shape;
  const scores = [batch, heads, queries, key.shape[2]];
  // The kernel itself shares keys and values between heads.
  const queryPlace = expandPlace(placeOf(query), query.shape.with(1, heads));
  const masks = mask ? [expandPlace(placeOf(mask), scores)] : [];
  return {
    kernel: 'attention',
    operands: [queryPlace, placeOf(key), placeOf(value), ...masks, output],
    sizes: [Number(node.attrs.causal !== 'none'), causalOffset(node)],
    scalars: [scalarOf(scale)],
    work: times(product(scores), 16),
    multiplyAdds: times(product(scores), plus(query.shape[3], valueFeatures)),
  };
}

export function randomLaunch(node: NodeOf<'random'>, key: Place, output: Place): Launch {
  const work = times(product(node.shape), 32);
  return { kernel: 'random', operands: [key, output], sizes: [Number(node.attrs.normal)], scalars: [], work };
}
