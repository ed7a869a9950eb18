// The structure of every trace that a function has made, as a tree. Recording an op walks one step down it, so a warm
// call builds no graph and no key. Numbers are not part of the structure: they go into the trace's flat vector.
import type { Device } from '../backend/devices.js';
import type { Op } from '../ir/node.js';
import { input } from '../ir/primitives.js';
import { getOrAdd, sameItems } from '../support/collections.js';
import type { DType } from '../support/dtype.js';
import type { Operand } from '../tensor/recorder.js';
import { formatSite, unknownSite, userSite } from './site.js';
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

export function describeStep({ entry, op, attrs, site }: Step): string {
  const where = `at ${formatSite(site)}`;
  if (entry === undefined) return `${op.name}${attrs === undefined ? '' : ` ${JSON.stringify(attrs)}`} ${where}`;
  const { captured, strided, dtype, rank } = entry;
  return `${captured ? 'a captured' : 'an input'}${strided ? ', strided' : ''} ${dtype} tensor of rank ${rank} ${where}`;
}

function positionOf(operand: Operand): number {
  return typeof operand === 'number' ? scalarOperand : operand.position;
}

function sameOperands(positions: readonly number[], operands: readonly Operand[]): boolean {
  if (positions.length !== operands.length) return false;
  for (let at = 0; at < positions.length; at++) if (positions[at] !== positionOf(operands[at])) return false;
  return true;
}

/** Attributes are flat: each is a primitive value or an array of them. One op's always have the same names. */
function sameAttrs(a: unknown, b: unknown): boolean {
  const [left, right] = [a as Record<string, unknown>, b as Record<string, unknown>];
  for (const name in left) {
    const value = left[name];
    if (Array.isArray(value) ? !sameItems(value, right[name] as unknown[]) : value !== right[name]) return false;
  }
  return true;
}

const newRoot = (): Step => new Step(undefined, input, [], undefined, 0, unknownSite, true);

export class TraceTree {
  /** Of the first step that was recorded. */
  firstSite = unknownSite;
  private readonly cpuRoot = newRoot();
  private readonly gpuRoots = new Map<Device, Step>();
  private size = 0;
  private closed = false;

  /** A trace stays on one device, and each device has traces of its own. */
  rootFor(device: Device): Step {
    return device === 'cpu' ? this.cpuRoot : getOrAdd(this.gpuRoots, device, newRoot);
  }

  /** From now on nothing is added. */
  close(): void {
    this.closed = true;
  }

  /** The step for an op. Its tensors have their positions in this trace. */
  next(from: Step, op: Op, operands: readonly Operand[], attrs: unknown, sizeCount: number): Step {
    const { children } = from;
    for (let at = 0; at < children.length; at++) {
      const child = children[at];
      if (
        child.op === op &&
        child.sizeCount === sizeCount &&
        sameOperands(child.operands, operands) &&
        (child.attrs === attrs || sameAttrs(child.attrs, attrs))
      ) {
        return child;
      }
    }
    return this.add(from, op, operands.map(positionOf), attrs, sizeCount);
  }

  /** The step for a tensor from outside the trace. */
  enter(from: Step, dtype: DType, rank: number, strided: boolean, captured: boolean): Step {
    for (const child of from.children) {
      const { entry } = child;
      if (entry?.dtype === dtype && entry.rank === rank && entry.strided === strided && entry.captured === captured) {
        return child;
      }
    }
    return this.add(from, input, [], { dtype, rank, strided, captured } satisfies Entry, strided ? 2 * rank : rank);
  }

  private add(from: Step, op: Op, operands: readonly number[], attrs: unknown, sizeCount: number): Step {
    const kept = !this.closed && this.size < maxSteps;
    const step = new Step(from, op, operands, attrs, sizeCount, kept ? userSite() : from.site, kept);
    if (kept) {
      from.children.push(step);
      if (this.size++ === 0) this.firstSite = step.site;
    }
    return step;
  }
}
