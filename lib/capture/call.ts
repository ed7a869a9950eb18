// One call of a compiled function: the recorder that its ops go to.
import type { Op } from '../ir/node.js';
import type { TensorType } from '../ir/shape.js';
import { log } from '../support/log.js';
import type { Demand, Operand, Recorder } from '../tensor/recorder.js';
import { nextSerial } from '../tensor/tensor.js';
import type { Tensor } from '../tensor/tensor.js';
import type { Fallback } from './fallbacks.js';
import { findTensors } from './find-tensors.js';
import type { GraphStore } from './graph-store.js';
import { breakReasons, formatBreak, GraphBreakError } from './reasons.js';
import type { GraphBreak } from './reasons.js';
import { Segment } from './segment.js';
import type { Owner } from './segment.js';
import { userSite } from './site.js';

/** A longer trace is cut, which is no graph break. A long loop then compiles one graph and repeats it. */
const maxOpsPerSegment = 4096;

export class Call implements Recorder, Owner {
  active = true;
  private segment: Segment | undefined;
  private readonly firstSerial = nextSerial();
  private readonly passed: ReadonlySet<Tensor>;
  /** What `fullgraph` threw. It is thrown again at the end, in case the function caught it. */
  private violation: Error | undefined;

  constructor(
    private readonly store: GraphStore,
    args: readonly unknown[],
  ) {
    this.passed = new Set(findTensors(args));
  }

  record(
    op: Op,
    operands: readonly Operand[],
    attrs: unknown,
    sizes: readonly number[],
    type: TensorType<number>,
  ): Tensor {
    if (this.segment?.opCount === maxOpsPerSegment)
      this.flush(operands.filter((operand) => typeof operand !== 'number'));
    return (this.segment ??= new Segment(this.store, this)).record(op, operands, attrs, sizes, type);
  }

  isCaptured(tensor: Tensor): boolean {
    return tensor.serial < this.firstSerial && !this.passed.has(tensor);
  }

  breakGraph(tensor: Tensor, demand: Demand): void {
    const { settings, stats, observer } = this.store.context;
    const found = (): GraphBreak => ({ ...breakReasons[demand], ...userSite() });
    if (settings.fullgraph) throw (this.violation ??= new GraphBreakError(formatBreak(found())));
    stats.graphBreaks++;
    observer?.onBreak(found());
    log('breaks', () => formatBreak(found()));
    this.flush([tensor]);
  }

  fallBack(fallback: Fallback): void {
    const { context } = this.store;
    if (context.settings.fullgraph) throw (this.violation ??= new Error(fallback.message, { cause: fallback.cause }));
    context.warnOfFallback(fallback);
  }

  /** The function has returned this. */
  finish<Result>(result: Result): Result {
    if (this.violation !== undefined) throw this.violation;
    if (this.segment !== undefined) this.flush(findTensors([result]));
    return result;
  }

  /** The function has returned or thrown. */
  end(): void {
    this.active = false;
    this.segment?.close();
    this.segment = undefined;
  }

  private flush(needed: readonly Tensor[]): void {
    const { segment } = this;
    this.segment = undefined;
    segment?.run(needed);
  }
}
