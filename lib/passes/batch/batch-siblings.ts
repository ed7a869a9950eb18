// Independent nodes that do the same to different operands become one node, between a cat of their operands and slices
// of its result. Along a chain of such nodes, the split/cat passes then cancel all but the first cat and the last slices.
import * as build from '../../ir/build.js';
import { makeNode } from '../../ir/node.js';
import type { Node } from '../../ir/node.js';
import { formatArguments } from '../../ir/print.js';
import { byteLengthOf, formatType } from '../../ir/shape.js';
import { plus } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { linear } from '../../ops/linear.js';
import { chunks, getOrAdd } from '../../support/collections.js';
import { maxRank } from '../../support/limits.js';
import type { Steps } from '../../support/steps.js';
import { batchRuleOf } from './rules.js';
import type { BatchRule, Operands } from './rules.js';
import { runsAmong } from './runs.js';
import type { Run, Sibling } from './runs.js';
import { batchingPass } from './siblings.js';

/** A joined constant is a second copy, and is not packed. For a larger one, a launch costs less than that. */
const maxFoldedBytes = 256 << 10;

/** An operand that is copied into the batch costs about a launch at this size. */
const maxCopiedBytes = 64 << 10;

/** The copy is a launch too, so it takes three siblings to save one. */
const minCopiedSiblings = 3;

/** Fewer reductions than this fit in one kernel, with no copy. */
const minCopiedReductions = 8;

/** A batch's results are all live at once. Past this they leave the cache, and a loop over chunks would save no memory. */
const maxBatchBytes = 8 << 20;

function sharedOperand(siblings: readonly Sibling[], position: number): Node | undefined {
  const first = siblings[0].inputs[position];
  return siblings.every(({ inputs }) => inputs[position] === first) ? first : undefined;
}

function stacked(siblings: readonly Sibling[], rule: BatchRule): Node[] {
  const [{ original }] = siblings;
  const operands: Operands = {
    count: siblings.length,
    shared: (position) => sharedOperand(siblings, position),
    stacked: (position, each = (operand): Node => operand) =>
      build.stack(siblings.map(({ inputs }) => each(inputs[position]))),
  };
  const whole = rule.batch(makeNode(original.op, siblings[0].inputs, original.attrs, original.sizes), operands);
  const all = build.expand(whole, [siblings.length, ...original.shape]);
  return siblings.map((_, at) => build.reshape(build.slice(all, 0, at, 1), original.shape));
}

function sideBySide(siblings: readonly Sibling[], dim: number): Node[] {
  const [{ original }] = siblings;
  const rank = original.shape.length;
  const inputs = original.inputs.map((_, position) => {
    const shared = sharedOperand(siblings, position);
    if (shared !== undefined && (shared.shape.at(dim - rank) ?? 1) === 1) return shared;
    const parts = siblings.map((sibling) => {
      const part = build.withRank(sibling.inputs[position], rank);
      return build.expand(part, part.shape.with(dim, sibling.original.shape[dim]));
    });
    return build.cat(parts, dim);
  });
  const length = siblings.reduce<Size>((total, sibling) => plus(total, sibling.original.shape[dim]), 0);
  const whole = build.expand(makeNode(original.op, inputs, original.attrs), original.shape.with(dim, length));
  let start: Size = 0;
  return siblings.map(({ original: { shape } }) => {
    const part = build.slice(whole, dim, start, shape[dim]);
    start = plus(start, shape[dim]);
    return part;
  });
}

/** The short runs of heavy siblings are cheaper to copy together than to launch one by one. */
function withShortRunsCopied(
  runs: readonly Run[],
  all: readonly Sibling[],
  rule: BatchRule,
  most: number,
): readonly Run[] {
  const copiedBytes = all[0].inputs.reduce((bytes, input, position) => {
    const isFree = sharedOperand(all, position) !== undefined || all[0].foldable[position];
    return isFree ? bytes : Math.max(bytes, byteLengthOf(input));
  }, 0);
  const isShort = ({ siblings }: Run): boolean => siblings.length * copiedBytes <= maxCopiedBytes;
  const short = runs.filter(isShort);
  const copied = new Set(short.flatMap(({ siblings }) => siblings));
  if (short.length < 2 || copied.size < (rule.sharesLaunch ? minCopiedReductions : minCopiedSiblings)) return runs;
  const inOrder = all.filter((sibling) => copied.has(sibling));
  return [
    ...runs.filter((run) => !isShort(run)),
    ...chunks(inOrder, most).map((siblings) => ({ siblings, dim: undefined })),
  ];
}

/** Linears on one input are better joined side by side, unless each of many inputs has a few. */
function spreadOverInputs(siblings: readonly Sibling[]): (readonly Sibling[])[] {
  const byInput = new Map<Node, Sibling[]>();
  for (const sibling of siblings) getOrAdd(byInput, sibling.inputs[0], () => []).push(sibling);
  const layers: Sibling[][] = [];
  for (const users of byInput.values()) {
    if (users.length < byInput.size) users.forEach((sibling, at) => (layers[at] ??= []).push(sibling));
  }
  return layers;
}

function* batchGroup(group: readonly Sibling[], rule: BatchRule): Steps<Map<Node, Node>> {
  const largest = group.reduce(
    (bytes, { original }) => Math.max(bytes, byteLengthOf(original), byteLengthOf(original.inputs[0])),
    1,
  );
  // Elementwise ops are not stored for being joined.
  const most = rule.heavy ? Math.max(1, Math.floor(maxBatchBytes / largest)) : Infinity;
  const results = new Map<Node, Node>();
  for (const candidates of group[0].original.op === linear ? spreadOverInputs(group) : [group]) {
    const runs = yield* runsAmong(candidates, !rule.heavy, most);
    for (const { siblings, dim } of rule.heavy ? withShortRunsCopied(runs, candidates, rule, most) : runs) {
      if (siblings.length < 2) continue;
      const parts = dim === undefined ? stacked(siblings, rule) : sideBySide(siblings, dim);
      siblings.forEach(({ original }, at) => results.set(original, parts[at]));
    }
  }
  return results;
}

function hasRoom(node: Node): boolean {
  return [node, ...node.inputs].every(({ shape }) => !shape.includes(0) && shape.length < maxRank);
}

export const batchSiblings = batchingPass({
  name: 'batch-siblings',
  takes: (node) => batchRuleOf(node) !== undefined && hasRoom(node),
  keyOf(node, { constant }) {
    const { heavy } = batchRuleOf(node) as BatchRule;
    const operands = node.inputs.map((input) => {
      if (input.kind === 'scalar') return formatArguments(input);
      return `${constant.has(input)} ${heavy ? formatType(input) : `${input.dtype} ${input.shape.length}`}`;
    });
    return operands.join('|');
  },
  join(group, rewritten, { constant }) {
    const siblings = group.map((original) => ({
      original,
      // Equal scalars need not be one node yet.
      inputs: original.inputs.map((input, at) => rewritten(input.kind === 'scalar' ? group[0].inputs[at] : input)),
      foldable: original.inputs.map((input) => constant.has(input) && byteLengthOf(input) <= maxFoldedBytes),
    }));
    return batchGroup(siblings, batchRuleOf(group[0]) as BatchRule);
  },
});
