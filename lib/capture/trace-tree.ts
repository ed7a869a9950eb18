// The structure of every trace that a function has made, as a tree. Recording an op walks one step down it, so a warm
// call builds no graph and no key. Numbers are not part of the structure: they go into the trace's flat vector.
import type { Op } from '../ir/node.js';
import { input } from '../ir/primitives.js';
import { sameItems } from '../support/collections.js';
import type { DType } from '../support/dtype.js';
import { unknownSite, userSite } from './site.js';
import type { Site } from './site.js';

/** Among a step's operands, in place of a position. */
export const scalarOperand = -1;

/** Bounds the memory of a function whose traces never repeat. */
const maxSteps = 1 << 18;

/** The attributes of a step that brings a tensor into the trace. Its numbers are its sizes, then any strides. */
export interface Entry {
  readonly dtype: DType;
  readonly rank: number;
  readonly strided: boolean;
  /** It is neither an argument nor made during the call, so it may be a weight. */
  readonly captured: boolean;
}

/** A step's numbers are its scalar operands, then its sizes. */
export class Step {
  readonly children: Step[] = [];

  constructor(
    readonly parent: Step | undefined,
    readonly op: Op,
    readonly operands: readonly number[],
    readonly attrs: unknown,
    readonly sizeCount: number,
    readonly site: Site,
    /** It is in the tree. Past the limits, steps serve one call and are forgotten. */
    readonly kept: boolean,
  ) {}

  get entry(): Entry | undefined {
    return this.op === input ? (this.attrs as Entry) : undefined;
  }
}

/** The steps from the root to here. A value's position is that of its step. */
export function pathTo(last: Step): Step[] {
  const steps: Step[] = [];
  for (let step = last; step.parent !== undefined; step = step.parent) steps.push(step);
  return steps.reverse();
}

/** Attributes are flat: each is a primitive value or an array of them. */
function sameAttrs(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  const [left, right] = [a as Record<string, unknown>, b as Record<string, unknown>];
  for (const name in left) {
    const value = left[name];
    if (Array.isArray(value) ? !sameItems(value, right[name] as unknown[]) : value !== right[name]) return false;
  }
  return true;
}

export class TraceTree {
  readonly root = new Step(undefined, input, [], undefined, 0, unknownSite, true);
  private size = 0;
  private closed = false;

  /** From now on nothing is added. */
  close(): void {
    this.closed = true;
  }

  /** `operands` is only read, so the caller may use it again. */
  next(from: Step, op: Op, operands: readonly number[], attrs: unknown, sizeCount: number): Step {
    for (const child of from.children) {
      if (
        child.op === op &&
        child.sizeCount === sizeCount &&
        sameItems(child.operands, operands) &&
        sameAttrs(child.attrs, attrs)
      ) {
        return child;
      }
    }
    const kept = !this.closed && this.size < maxSteps;
    const step = new Step(from, op, operands.slice(), attrs, sizeCount, kept ? userSite() : from.site, kept);
    if (kept) {
      from.children.push(step);
      this.size++;
    }
    return step;
  }
}
