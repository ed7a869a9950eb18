// The structure of every trace that a function has made, as a tree. Recording an op walks one step down it, so a warm
// call builds no graph and no key. Numbers are not part of the structure: they go into the trace's flat vector.
import { isDeepStrictEqual } from 'node:util';
import type { Device } from '../backend/devices.js';
import type { Op, Origin } from '../ir/node.js';
import { input } from '../ir/primitives.js';
import { getOrAdd, sameItems } from '../support/collections.js';
import type { DType } from '../support/dtype.js';
import type { Operand } from '../tensor/recorder.js';
import { formatSite, unknownSite, userSite } from '../support/site.js';
import type { Site } from '../support/site.js';

/** Among a step's operands, in place of a position. */
export const scalarOperand = -1;

export const unnamedInput = 'an input tensor';

/** Bounds the memory of a function whose traces never repeat. */
const maxSteps = 1 << 18;

/** For each op. */
const maxKnownAttrs = 16;

/** The attributes of a step that brings a tensor into the trace. Its numbers are its sizes, then any strides. */
export interface Entry {
  readonly dtype: DType;
  readonly rank: number;
  readonly strided: boolean;
  /** It is neither an argument nor made during the call, so it may be a weight. */
  readonly captured: boolean;
}

/**
 * A step's numbers are its scalar operands, then its sizes. A large model's run leaves no step in the cache, so the walk
 * reads as few objects as it can: the step itself, and attributes that many steps share.
 */
export class Step {
  firstChild: Step | undefined = undefined;
  nextSibling: Step | undefined = undefined;
  private readonly operandCount: number;
  private readonly firstOperand: number;
  private readonly secondOperand: number;
  /** Where the function called the op by another name. */
  origin: Origin | undefined = undefined;
  /** Of a tensor that enters and is not captured, in the first call that came this way. */
  name: string | undefined = undefined;

  constructor(
    readonly parent: Step | undefined,
    readonly op: Op,
    readonly operands: readonly number[],
    readonly attrs: unknown,
    readonly sizeCount: number,
    readonly site: Site,
    /** It is in the tree. Past the limits, steps serve one call and are forgotten. */
    readonly kept: boolean,
  ) {
    this.operandCount = operands.length;
    [this.firstOperand = scalarOperand, this.secondOperand = scalarOperand] = operands;
  }

  takes(operands: readonly Operand[]): boolean {
    const count = operands.length;
    if (count !== this.operandCount) return false;
    if (count > 0 && positionOf(operands[0]) !== this.firstOperand) return false;
    if (count > 1 && positionOf(operands[1]) !== this.secondOperand) return false;
    for (let at = 2; at < count; at++) if (positionOf(operands[at]) !== this.operands[at]) return false;
    return true;
  }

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

export function describeStep({ entry, op, origin, attrs, site, name = unnamedInput }: Step): string {
  const where = `at ${formatSite(site)}`;
  if (entry === undefined)
    return `${(origin ?? op).label}${attrs === undefined ? '' : ` ${JSON.stringify(attrs)}`} ${where}`;
  const { captured, strided, dtype, rank } = entry;
  return `${captured ? 'a captured tensor' : name} (${dtype}, rank ${rank}${strided ? ', strided' : ''}) ${where}`;
}

function positionOf(operand: Operand): number {
  return typeof operand === 'number' ? scalarOperand : operand.position;
}

/** Attributes are flat: each is a primitive value or an array of them. One op's always have the same names. */
export function sameAttrs(a: unknown, b: unknown): boolean {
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
  private readonly knownAttrs = new Map<Op, unknown[]>();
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
    for (let child = from.firstChild; child !== undefined; child = child.nextSibling) {
      if (
        child.op === op &&
        child.sizeCount === sizeCount &&
        child.takes(operands) &&
        (child.attrs === attrs || sameAttrs(child.attrs, attrs))
      ) {
        return child;
      }
    }
    return this.add(from, op, operands.map(positionOf), attrs, sizeCount);
  }

  /** The step for a tensor from outside the trace. */
  enter(from: Step, dtype: DType, rank: number, strided: boolean, captured: boolean): Step {
    for (let child = from.firstChild; child !== undefined; child = child.nextSibling) {
      const { entry } = child;
      if (entry?.dtype === dtype && entry.rank === rank && entry.strided === strided && entry.captured === captured) {
        return child;
      }
    }
    return this.add(from, input, [], { dtype, rank, strided, captured } satisfies Entry, strided ? 2 * rank : rank);
  }

  private shared(op: Op, attrs: unknown): unknown {
    if (attrs === undefined) return undefined;
    const known = getOrAdd(this.knownAttrs, op, (): unknown[] => []);
    const equal = known.find((other) => isDeepStrictEqual(other, attrs) && sameAttrs(other, attrs));
    if (equal === undefined && known.length < maxKnownAttrs) known.push(attrs);
    return equal ?? attrs;
  }

  private add(from: Step, op: Op, operands: readonly number[], attrs: unknown, sizeCount: number): Step {
    const kept = !this.closed && this.size < maxSteps;
    const step = new Step(from, op, operands, this.shared(op, attrs), sizeCount, kept ? userSite() : from.site, kept);
    if (kept) {
      let last = from.firstChild;
      while (last?.nextSibling !== undefined) last = last.nextSibling;
      if (last === undefined) from.firstChild = step;
      else last.nextSibling = step;
      if (this.size++ === 0) this.firstSite = step.site;
    }
    return step;
  }
}
