// How each primitive runs on the prebuilt kernels, and which composites have one of their own.
import { permuteLayout, viewLayout } from '../ir/layout.js';
import { isOp } from '../ir/node.js';
import type { Kind, Node, NodeOf, NodeWith, Op, ViewNode } from '../ir/node.js';
import { pointwiseRow } from '../ir/pointwise.js';
import { matrixShape } from '../ir/shape.js';
import { product } from '../ir/size.js';
import { domainOf, sectionsOf } from '../loops/domain.js';
import { freshPlace, partsOf, placeIn } from '../loops/place.js';
import type { Place } from '../loops/place.js';
import { gelu, sigmoid } from '../ops/activations.js';
import { tiledAttention } from '../ops/attention.js';
import { byteMatmul } from '../ops/integer-matmul.js';
import { linear } from '../ops/linear.js';
import { layerNorm, rmsNorm, softmax } from '../ops/norms.js';
import type { NormAttrs } from '../ops/norms.js';
import { getKnown } from '../support/collections.js';
import { faultKinds } from '../support/fault.js';
import { attentionLaunch, attentionPlace } from './attention-launch.js';
import type { EagerPlanner } from './eager-planner.js';
import { prebuiltOps } from './prebuilt-ops.js';
import { planMatmul, planProduct, randomLaunch, scalarOf } from './tuned.js';

type Rule<N> = (planner: EagerPlanner, node: N) => Place;

interface Tuned<Attrs = unknown> {
  applies(node: NodeWith<Attrs>): boolean;
  plan(planner: EagerPlanner, node: NodeWith<Attrs>): Place;
}

function tuned<Attrs>(op: Op<Attrs>, applies: Tuned<Attrs>['applies'], plan: Tuned<Attrs>['plan']): [Op, Tuned] {
  return [op, { applies, plan }];
}

function planNorm(planner: EagerPlanner, node: NodeWith<NormAttrs>): Place {
  const [input, eps, ...affine] = node.inputs;
  const { rank, hasWeight, hasBias } = node.attrs;
  const shape = matrixShape(node.shape, rank);
  const vectors = affine.map((vector) => planner.dense(planner.placeOf(vector), [shape[1]]));
  const output = planner.launch(
    'norm',
    [planner.dense(planner.placeOf(input), shape), ...vectors],
    freshPlace({ ...node, shape }),
    {
      sizes: [isOp(node, layerNorm), hasWeight, hasBias].map(Number),
      scalars: [scalarOf(eps)],
      cost: 6,
    },
  );
  return planner.dense(output, node.shape);
}

const always = (): boolean => true;
const allFloat32 = ({ inputs }: NodeWith<unknown>): boolean =>
  inputs.every(({ dtype, kind }) => dtype === 'float32' || kind === 'scalar');

const tunedComposites = new Map<Op, Tuned>([
  tuned(sigmoid, always, (planner, node) => planner.pointwise('sigmoid', node, 20)),
  tuned(gelu, always, (planner, node) => planner.pointwise('gelu', node, 20)),
  tuned(layerNorm, allFloat32, planNorm),
  tuned(rmsNorm, allFloat32, planNorm),
  tuned(
    softmax,
    (node) => allFloat32(node) && node.attrs.dims[0] === node.shape.length - 1,
    (planner, node) => {
      const shape = matrixShape(node.shape);
      const rows = planner.dense(planner.placeOf(node.inputs[0]), shape);
      return planner.dense(planner.launch('softmax', [rows], freshPlace({ ...node, shape }), { cost: 20 }), node.shape);
    },
  ),
  tuned(
    linear,
    (node) => {
      const [, weight, bias] = node.inputs;
      return (
        allFloat32(node) && weight.shape.length === 2 && bias?.shape.length === 1 && bias.shape[0] === weight.shape[0]
      );
    },
    (planner, node) => {
      const [input, weight, bias] = node.inputs.map((operand) => planner.placeOf(operand));
      const rows = planner.reshaped(input, matrixShape(input.shape));
      const transposed = placeIn(weight.allocation, permuteLayout(weight, [1, 0]));
      const epilogue = [planner.dense(bias, bias.shape), freshPlace({ ...node, shape: matrixShape(node.shape) })];
      return planner.dense(planMatmul(planner, rows, [transposed], epilogue), node.shape);
    },
  ),
  tuned(tiledAttention, always, (planner, node) =>
    planner.add(attentionLaunch(node, (input) => planner.placeOf(input), attentionPlace(node))),
  ),
]);

export function hasEagerKernel(node: Node): boolean {
  return tunedComposites.get(node.op)?.applies(node) ?? (node.op === byteMatmul || prebuiltOps.has(node.op));
}

function planComposite(planner: EagerPlanner, node: NodeOf<'composite'>): Place {
  const prebuilt = prebuiltOps.get(node.op);
  if (prebuilt === undefined) return getKnown(tunedComposites, node.op).plan(planner, node);
  const output = freshPlace(node);
  if (!node.shape.includes(0)) prebuilt.plan(planner, node, output);
  return output;
}

function planView(planner: EagerPlanner, node: ViewNode): Place {
  const input = planner.placeOf(node.inputs[0]);
  const layout = viewLayout(node, input);
  return layout === undefined ? planner.dense(input, node.shape) : placeIn(input.allocation, layout);
}

/** The kernel reduces the middle of three dimensions, so the others gather on either side of the last reduced one. */
function planReduce(planner: EagerPlanner, node: NodeOf<'reduce'>): Place {
  const input = planner.placeOf(node.inputs[0]);
  const ordered = placeIn(input.allocation, permuteLayout(input, sectionsOf(node).flat()));
  const { outer, reduced, inner } = domainOf(node);
  return planner.launch(node.op.name, [planner.dense(ordered, [outer, reduced, inner])], freshPlace(node));
}

function planCat(planner: EagerPlanner, node: NodeOf<'cat'>): Place {
  const output = freshPlace(node);
  partsOf(node, output).forEach((part, at) => planner.launch('cast', [planner.placeOf(node.inputs[at])], part));
  return output;
}

const rules: { readonly [K in Exclude<Kind, 'input' | 'scalar'>]: Rule<NodeOf<K>> } = {
  iota: (planner, node) => planner.launch('iota', [], freshPlace(node), { sizes: [node.sizes[1]] }),
  random: (planner, node) => planner.add(randomLaunch(node, planner.placeOf(node.inputs[0]), freshPlace(node))),
  pointwise: (planner, node) => {
    const { name } = node.op;
    return planner.pointwise(name === 'copy' ? 'cast' : name, node, 1 + pointwiseRow(name).cost);
  },
  cast: (planner, node) => planner.pointwise('cast', node, 2),
  reduce: planReduce,
  reshape: planView,
  permute: planView,
  expand: planView,
  slice: planView,
  cat: planCat,
  gather: (planner, node) => {
    const inputs = node.inputs.map((input) => planner.placeOf(input));
    const sizes = [node.attrs.dim, faultKinds.indexOf(node.attrs.origin)];
    return planner.add({
      kernel: 'gather',
      operands: [...inputs, freshPlace(node)],
      sizes,
      scalars: [],
      work: product(node.shape),
    });
  },
  matmul: planProduct,
  composite: planComposite,
};

export function planNode(planner: EagerPlanner, node: Node): void {
  if (node.kind === 'input' || node.kind === 'scalar') return;
  planner.places.set(node, (rules[node.kind] as Rule<Node>)(planner, node));
}
