// What a kind of device provides to the driver in lower.ts.
import type { Graph } from '../ir/graph.js';
import type { Node, NodeWith, Op } from '../ir/node.js';
import type { Size } from '../ir/size.js';
import type { Pass } from '../passes/pass.js';
import type { Place } from '../program/place.js';
import type { Program } from '../program/program.js';
import type { Planner } from './planner.js';

/** How an op runs on hand-written kernels. Eager and compiled programs share it, so its sizes may be symbolic. */
export interface KernelRule<P extends Planner = Planner, Attrs = unknown> {
  readonly op: Op<Attrs>;
  /** Set where generated loops do the op better. It says which nodes the kernel takes in an eager program. */
  whenEager?(node: NodeWith<Attrs>): boolean;
  /** Where the result goes. By default it is contiguous. */
  place?(node: NodeWith<Attrs>, planner: P): Place;
  /** Adds the launches that fill `output`, which is not empty. An operand may be empty. */
  plan(planner: P, node: NodeWith<Attrs>, output: Place): void;
  /** The launches are right too in a call where an operand of symbolic size is empty. Otherwise a guard rules that out. */
  readonly takesEmpty?: boolean;
  /** How many terms each element of the result adds up. In a call with none, zeros are written in place of the launches. */
  termsOf?(node: NodeWith<Attrs>): Size;
}

export type KernelTable<P extends Planner> = ReadonlyMap<Op, KernelRule<P>>;

export interface Target<P extends Planner = Planner> {
  readonly kernels: KernelTable<P>;
  /** The names of the shared passes that do not suit it. */
  readonly skippedPasses: readonly string[];
  /** Its own. They follow the shared ones. */
  readonly passes: readonly Pass[];
  /** These come after the work on weights has been split off, so what they add is done in every run. */
  readonly latePasses: readonly Pass[];
  plannerFor(graph: Graph): P;
  /** For known sizes, and kernels that are there already or that many graphs share. */
  lowerEager(graph: Graph): Program;
}

export function kernelTable<P extends Planner>(rules: readonly KernelRule<P>[]): KernelTable<P> {
  return new Map(rules.map((rule) => [rule.op, rule]));
}

/** Whether a compiled graph keeps the node whole. Every target has a way with products. */
export function hasKernel<P extends Planner>(kernels: KernelTable<P>, { op, kind }: Node): boolean {
  const rule = kernels.get(op);
  return kind === 'matmul' || (rule !== undefined && rule.whenEager === undefined);
}
