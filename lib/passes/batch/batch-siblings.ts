// Independent nodes that do the same to different operands become one node, between a cat of their operands and slices
// of its result. Along a chain of such nodes, the split/cat passes then cancel all but the first cat and the last slices.
import * as build from '../../ir/build.js';
import type { Graph, Rewriter } from '../../ir/graph.js';
import { makeNode } from '../../ir/node.js';
import type { Node, Op } from '../../ir/node.js';
import { formatArguments } from '../../ir/print.js';
import { byteLengthOf, formatType } from '../../ir/shape.js';
import { plus } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { linear } from '../../ops/linear.js';
import { chunks, getKnown, getOrAdd, numbering } from '../../support/collections.js';
import { maxRank } from '../../support/limits.js';
import { constantNodes } from '../constants.js';
import type { Pass } from '../pass.js';
import { levelsOf } from './levels.js';
import { batchRuleOf } from './rules.js';
import type { BatchRule, Operands } from './rules.js';
import { runsAmong } from './runs.js';
import type { Run, Sibling } from './runs.js';

/** A joined constant is a second copy, and is not packed. For a larger one, a launch costs less than that. */
const maxFoldedBytes = 256 << 10;

/** An operand that is copied into the batch costs about a launch at this size. */
const maxCopiedBytes = 64 << 10;

/** The copy is a launch too, so it takes three siblings to save one. */
const minCopiedSiblings = 3;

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

/** Heavy siblings that are in no run still share a launch, if their operands are small. */
function copiedRuns(alone: readonly Sibling[], most: number): Run[] {
  const fits = (input: Node, position: number): boolean =>
    sharedOperand(alone, position) !== undefined ||
    byteLengthOf(input) <= maxCopiedBytes ||
    alone.every(({ foldable }) => foldable[position]);
  if (alone.length < minCopiedSiblings || !alone[0].inputs.every(fits)) return [];
  return chunks(alone, most)
    .filter((siblings) => siblings.length >= minCopiedSiblings)
    .map((siblings) => ({ siblings, dim: undefined }));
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

function batchGroup(group: readonly Sibling[], rule: BatchRule): Map<Node, Node> {
  const largest = group.reduce(
    (bytes, { original }) => Math.max(bytes, byteLengthOf(original), byteLengthOf(original.inputs[0])),
    1,
  );
  // Elementwise ops are not stored for being joined.
  const most = rule.heavy ? Math.max(1, Math.floor(maxBatchBytes / largest)) : Infinity;
  const results = new Map<Node, Node>();
  for (const candidates of group[0].original.op === linear ? spreadOverInputs(group) : [group]) {
    const runs = runsAmong(candidates, !rule.heavy, most);
    const joinable = runs.filter(({ siblings }) => siblings.length > 1);
    if (rule.heavy) {
      const joined = new Set(joinable.flatMap(({ siblings }) => siblings));
      joinable.push(
        ...copiedRuns(
          candidates.filter((sibling) => !joined.has(sibling)),
          most,
        ),
      );
    }
    for (const { siblings, dim } of joinable) {
      const parts = dim === undefined ? stacked(siblings, rule) : sideBySide(siblings, dim);
      siblings.forEach(({ original }, at) => results.set(original, parts[at]));
    }
  }
  return results;
}

function hasRoom(node: Node): boolean {
  return [node, ...node.inputs].every(({ shape }) => !shape.includes(0) && shape.length < maxRank);
}

/** Each node that may have siblings, with all of them. Every attribute, dtype and scalar is part of the key. */
function groupsOf(graph: Graph, levels: ReadonlyMap<Node, number>, constant: ReadonlySet<Node>): Map<Node, Node[]> {
  const idOf = numbering<Op>();
  const byKey = new Map<string, Node[]>();
  for (const node of graph.nodes) {
    const rule = batchRuleOf(node);
    if (rule === undefined || constant.has(node) || !hasRoom(node)) continue;
    const operands = node.inputs.map((input) => {
      if (input.kind === 'scalar') return formatArguments(input);
      return `${constant.has(input)} ${rule.heavy ? formatType(input) : `${input.dtype} ${input.shape.length}`}`;
    });
    const key = [getKnown(levels, node), idOf(node.op), ...formatArguments(node), ...operands].join('|');
    getOrAdd(byKey, key, () => []).push(node);
  }
  const groups = [...byKey.values()].filter((group) => group.length > 1);
  return new Map(groups.flatMap((group) => group.map((node) => [node, group])));
}

export const batchSiblings: Pass = {
  name: 'batch-siblings',
  rewriterFor(graph) {
    const constant = constantNodes(graph);
    const levels = levelsOf(graph, constant, (node) => node.kind !== 'cat' && batchRuleOf(node)?.heavy !== false);
    const groups = groupsOf(graph, levels, constant);
    if (groups.size === 0) return undefined;
    const results = new Map<readonly Node[], Map<Node, Node>>();
    const rewriter: Rewriter = (_, original, rewritten) => {
      const group = groups.get(original);
      if (group === undefined) return undefined;
      const toSibling = (node: Node): Sibling => ({
        original: node,
        // Equal scalars need not be one node yet.
        inputs: node.inputs.map((input, at) => rewritten(input.kind === 'scalar' ? group[0].inputs[at] : input)),
        foldable: node.inputs.map((input) => constant.has(input) && byteLengthOf(input) <= maxFoldedBytes),
      });
      const rule = batchRuleOf(original) as BatchRule;
      return getOrAdd(results, group, () => batchGroup(group.map(toSibling), rule)).get(original);
    };
    return Object.assign(rewriter, {
      order: graph.nodes.toSorted((a, b) => getKnown(levels, a) - getKnown(levels, b)),
    });
  },
};
