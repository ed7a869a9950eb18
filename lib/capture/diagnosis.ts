// In eager code a result is faulty only if it depends on the op that failed. A graph is one run, which reports one fault
// and no op. So when a run fails, the ops that could have caused it run again one by one, and each result gets the fault
// of those that it depends on. The results themselves are right as they are, because kernels carry on.
import type { Backend } from '../backend/backend.js';
import { inputFor } from '../backend/eager.js';
import type { View } from '../execute/view.js';
import { mayMeetDataError } from '../ir/data-errors.js';
import type { Node } from '../ir/node.js';
import { positionsWithoutValue } from '../ir/region.js';
import type { Diagnosis, Job } from '../runtime/job.js';
import { attachDiagnosis, latestJob } from '../runtime/queue.js';
import type { Storage } from '../runtime/storage.js';
import { getOrAdd } from '../support/collections.js';
import { indexingOps, isDataError, isRunaway } from '../support/fault.js';
import type { Fault } from '../support/fault.js';
import { evaluateEagerly, firstSlots, replayOp, valuesOf } from './replay.js';
import { scalarOperand } from './trace-tree.js';
import type { Step } from './trace-tree.js';

/** One run of a trace. */
export interface TracedRun {
  readonly backend: Backend;
  readonly steps: readonly Step[];
  readonly numbers: readonly number[];
  /** One for each entry among the steps. */
  readonly inputs: readonly View[];
}

/** An op that may meet an error in the data. */
interface Suspect {
  readonly position: number;
  /** The operands that it checks if they are on the host, where that rules out every error. */
  readonly indices: readonly number[] | undefined;
}

const suspectsBySteps = new WeakMap<readonly Step[], readonly Suspect[]>();

function findSuspects({ steps, numbers, inputs }: TracedRun): Suspect[] {
  const [slots, values] = [firstSlots(steps), valuesOf(steps, inputs)];
  const literal = (slot: number): number => numbers[slot];
  const nodes: Node[] = [];
  // The op that owns a region answers for the ops in it.
  const valueless = positionsWithoutValue(steps);
  return steps.flatMap((step, position) => {
    const view = values[position];
    nodes.push(view ? inputFor(view) : replayOp(step, slots[position], nodes, { size: literal, scalar: literal }));
    if (view !== undefined || valueless.has(position) || !mayMeetDataError(nodes[position])) return [];
    const isIndex = (operand: number): boolean => ['int64', 'int32'].includes(nodes[operand]?.dtype);
    const checksIndices = (indexingOps as readonly string[]).includes(step.op.name);
    return [{ position, indices: checksIndices ? step.operands.filter(isIndex) : undefined }];
  });
}

function suspectsOf(run: TracedRun): readonly Suspect[] {
  return getOrAdd(suspectsBySteps, run.steps, () => findSuspects(run));
}

function* faultOf({ storage: { job } }: View): Generator<Job, Fault | undefined> {
  if (job === undefined) return undefined;
  while (!job.finished) yield job;
  return job.fault;
}

class TraceDiagnosis implements Diagnosis {
  private search: Generator<Job, void> | undefined;

  constructor(
    private readonly run: TracedRun,
    /** Where the result of each of the job's parts is. A job of one result has no parts. */
    private readonly positions: readonly number[],
  ) {}

  mayFail(): boolean {
    const { run } = this;
    const suspects = suspectsOf(run);
    const values = suspects.length > 0 && run.backend.device === 'cpu' ? valuesOf(run.steps, run.inputs) : [];
    const wasOnHost = (operand: number): boolean =>
      values[operand] !== undefined && values[operand].storage.job === undefined;
    return suspects.some(({ indices }) => indices?.every(wasOnHost) !== true);
  }

  advance(failed: Job): Job | undefined {
    try {
      return (this.search ??= this.assign(failed)).next().value ?? undefined;
    } catch {
      // There was no memory to run an op again, so no result is known to be sound.
      for (const part of failed.parts) part.fault = failed.fault;
      return undefined;
    }
  }

  private *assign(failed: Job): Generator<Job, void> {
    const { run, positions } = this;
    const { steps, numbers } = run;
    const values = valuesOf(steps, run.inputs);
    const faults: (Fault | undefined)[] = [];
    for (const view of values) faults.push(view && (yield* faultOf(view)));
    // The run's own, and those of the work on its weights.
    const unexplained = failed.faults.filter((fault) => !faults.includes(fault));
    const fatal = unexplained.find((fault) => !isDataError(fault));
    // Of a loop that ran away, only the first cause is sought: the ops after it may never have run, and may never end.
    const seeks = fatal ? isRunaway(fatal) && faults.every((fault) => fault === undefined) : unexplained.length > 0;
    const suspects = new Set(seeks ? suspectsOf(run).map(({ position }) => position) : []);

    for (const [position, { operands, site }] of steps.entries()) {
      for (const operand of operands) if (operand !== scalarOperand) faults[position] ??= faults[operand];
      if (faults[position] !== undefined || !suspects.has(position)) continue;
      const [view] = evaluateEagerly(run.backend, { steps, numbers, values }, [position]).outputs;
      const fault = yield* faultOf((values[position] = view));
      faults[position] = fault && { ...fault, site };
      if (fault && fatal) suspects.clear();
    }

    // An index that was computed from floats may be rounded otherwise the second time, and the error not recur.
    const ofAll = fatal ?? (faults.some((fault) => fault !== undefined) ? undefined : failed.fault);
    failed.parts.forEach((part, at) => (part.fault = faults[positions[at]] ?? ofAll));
    failed.fault = faults[positions[0]] ?? ofAll ?? failed.fault;
  }
}

/** The value that a chain of views starts from. */
function basePosition(steps: readonly Step[], position: number): number {
  let base = position;
  while (steps[base].op.isView && steps[base].operands.length === 1) [base] = steps[base].operands;
  return base;
}

/** The job that has just been queued for these results, unless it has finished and is sound. */
function openJobOf(outputs: readonly View[], earlier: number): Job | undefined {
  for (let at = 0; at < outputs.length; at++) {
    const { job } = outputs[at].storage;
    if (job === undefined || job.id === earlier || job.id !== latestJob() || job.whole.diagnosis !== undefined)
      continue;
    if (!job.finished || job.fault !== undefined) return job;
  }
  return undefined;
}

/**
 * Comes right after a run, which began when `earlier` was the latest job. Gives each result a part of the run's job. A
 * view among `outputs` may be replaced for that.
 */
export function diagnoseOnFailure(
  run: TracedRun,
  outputs: View[],
  positions: readonly number[],
  earlier: number,
): void {
  const job = openJobOf(outputs, earlier);
  if (job === undefined) return;
  if (outputs.length === 1) return attachDiagnosis(job, new TraceDiagnosis(run, positions), []);
  const parts: Job[] = [];
  const bases: number[] = [];
  const storages: Storage[] = [];
  for (let at = 0; at < outputs.length; at++) {
    const view = outputs[at];
    let { storage } = view;
    if (storage.job?.whole !== job) continue;
    const base = basePosition(run.steps, positions[at]);
    const known = bases.indexOf(base);
    if (storage.job === job || known < 0) {
      const part = job.newPart();
      // The passes may put the results of unrelated ops into one buffer.
      if (storage.job === job) storage.job = part;
      else storage = storage.alias(part);
      parts.push(part);
      bases.push(base);
      storages.push(storage);
    } else if (storages[known].acquire() === storage.acquire()) {
      storage = storages[known];
    } else {
      storage = storage.alias(parts[known]);
    }
    if (storage !== view.storage) outputs[at] = { ...view, storage };
  }
  attachDiagnosis(job, new TraceDiagnosis(run, bases), parts);
}
