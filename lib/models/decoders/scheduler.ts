// Continuous batching: one loop runs the steps of all live sequences. A step takes its tokens straight from the step
// before, so it is queued while that one runs, and the compute threads do not wait for JavaScript.
import { setImmediate } from 'node:timers/promises';
import { FieldGuards } from '../../capture/pure/field-guards.js';
import { onAbort } from '../../support/abort.js';
import { runDetached } from '../../support/observers.js';
import type { Observers } from '../../support/observers.js';
import type { Tensor } from '../../tensor/index.js';
import { whenComputed } from '../../tensor/raw-bytes.js';
import { PageStore } from './page-store.js';
import type { CacheSettings } from './page-store.js';
import { PagedCache } from './paged-cache.js';
import { drawEdited, drawFailure, greedyDraw, scoreTokens } from './sampling.js';
import type { RowDraw, ScoredToken } from './sampling.js';
import { Sequence } from './sequence.js';
import type { Request } from './sequence.js';
import { StepPlanner } from './step-planner.js';
import type { PlannedPart, PlanningStats, StepLimits } from './step-planner.js';
import { maxRows, Stepper } from './stepper.js';
import type { SteppedModel } from './stepper.js';

export interface SchedulerSettings extends CacheSettings, StepLimits {}

export interface SchedulerStats extends PlanningStats {
  /** The tokens that were guessed from the text so far, and those of them that were right. */
  draftedTokens: number;
  acceptedTokens: number;
  /** The cache's size, and the part of it that running calls hold. */
  cacheBytes: number;
  heldCacheBytes: number;
}

/** A step that has been queued. */
interface Step {
  readonly parts: readonly PlannedPart[];
  readonly observers: Observers;
  readonly logits: Tensor;
  tokens: Tensor;
  results?: Promise<[tokens: Int32Array, scores: ScoredToken[] | undefined]>;
}

export class Scheduler {
  readonly stepper: Stepper;
  private readonly store: PageStore;
  private readonly cache: PagedCache;
  private readonly planner: StepPlanner;
  /** In their order of arrival. */
  private readonly sequences = new Set<Sequence>();
  private readonly drafting = { draftedTokens: 0, acceptedTokens: 0 };
  private weights: FieldGuards | undefined;
  private weightsVersion = 0;
  private isRunning = false;

  constructor(
    private readonly model: SteppedModel,
    settings: SchedulerSettings,
  ) {
    this.store = new PageStore(model.cachedLayers, model.positions, model.device, settings);
    this.cache = new PagedCache(this.store, settings.maxBatchTokens);
    this.planner = new StepPlanner(this.cache, settings);
    this.stepper = new Stepper(model, this.store);
  }

  /** The most tokens of one sequence that the cache has room for. */
  get longest(): number {
    return this.cache.longest;
  }

  /** Resolves when the request has had its last token. */
  run(request: Request, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const sequence = new Sequence(
        request,
        `${this.versionOfWeights()} ${request.salt}`,
        this.model.longRotation,
        (failure) => {
          stopListening();
          if (failure === undefined) resolve();
          else reject(failure.error);
        },
      );
      const stopListening = onAbort(signal, () => this.end(sequence, { error: signal.reason }));
      this.sequences.add(sequence);
      if (!this.isRunning) void runDetached([], () => this.loop());
    });
  }

  stats(): SchedulerStats {
    const { blocks, blockBytes } = this.store;
    const bytes = { cacheBytes: blocks * blockBytes, heldCacheBytes: this.cache.heldBytes };
    return { ...this.planner.stats, ...this.drafting, ...bytes };
  }

  /** After the requests have been aborted. */
  dispose(): void {
    this.store.dispose();
  }

  /** What other weights have left in the cache must not be reused. */
  private versionOfWeights(): number {
    if (this.weights?.pass() === true) return this.weightsVersion;
    this.weights = new FieldGuards();
    this.weights.addWeights(this.model);
    return ++this.weightsVersion;
  }

  private async loop(): Promise<void> {
    this.isRunning = true;
    let running: Step | undefined;
    while (this.sequences.size > 0 || running !== undefined) {
      // A small model's steps finish inline, which would give the event loop no turn.
      await setImmediate();
      running = await this.advance(running);
    }
    this.isRunning = false;
  }

  /** Queues the next step, and hands out the tokens of the one that is running. Returns the next. */
  private async advance(running: Step | undefined): Promise<Step | undefined> {
    let next: Step | undefined;
    let atStake: readonly Pick<PlannedPart, 'sequence'>[] = this.candidates().map((sequence) => ({ sequence }));
    try {
      // Where a sequence goes on after drafts depends on how many were right.
      if (running?.parts.some(({ drafts }) => drafts.length > 0) !== true) {
        const parts = this.planner.plan(atStake.map(({ sequence }) => sequence));
        if (parts.length > 0) next = this.queue((atStake = parts), running);
      }
      if (running?.results !== undefined) {
        atStake = running.parts;
        this.deliver(running, ...(await running.results));
      }
      if (next === undefined) return undefined;
      atStake = next.parts;
      runDetached(next.observers, this.draw.bind(this, next));
      return next;
    } catch (error) {
      await Promise.allSettled([running?.results, next && whenComputed(next.tokens)]);
      this.recover(atStake, error);
      return undefined;
    }
  }

  private candidates(): Sequence[] {
    const all = [...this.sequences];
    const suspect = all.find(({ isSuspect }) => isSuspect);
    if (suspect === undefined) return all;
    for (const other of all) if (other !== suspect) this.cache.release(other.lease);
    return [suspect];
  }

  private queue(parts: readonly PlannedPart[], running: Step | undefined): Step {
    const observers = parts.flatMap(({ sequence }) => sequence.observers);
    return { parts, observers, ...runDetached(observers, () => this.stepper.run(parts, running?.tokens)) };
  }

  /**
   * Comes when the tokens before the step's are known. If a sequence has rules, they are worked out now, while the step
   * runs, and the step's own draw is made again behind it.
   */
  private draw(step: Step): void {
    const drawing = step.parts.filter(({ draws }) => draws.length > 0);
    if (drawing.some(({ sequence }) => sequence.request.rules.length > 0)) {
      const rows = drawing.flatMap((part) => this.editedDraws(part));
      step.tokens = drawEdited(step.logits, rows, maxRows);
    }
    for (const { sequence, row } of drawing) sequence.pendingRow = row;
    const count = Math.max(...drawing.map(({ sequence }) => sequence.request.logprobs ?? -1));
    const scores = count < 0 ? undefined : scoreTokens(step.logits, step.tokens, count);
    step.results = Promise.all([step.tokens.data('int32'), scores]);
    // It may fail before the loop comes to wait for it.
    step.results.catch(() => {});
    step.logits.dispose();
  }

  private editedDraws({ sequence, draws, drafts }: PlannedPart): readonly RowDraw[] {
    if (sequence.request.rules.length === 0) return draws;
    try {
      if (!sequence.hasEnded)
        return draws.map((_, at) => sequence.editedDrawAfter(drafts.slice(0, at), this.model.vocabularySize));
    } catch (error) {
      this.end(sequence, { error });
    }
    return draws.map(() => greedyDraw);
  }

  private deliver({ parts }: Step, tokens: Int32Array, scores: readonly ScoredToken[] | undefined): void {
    for (const { sequence, draws, drafts, row } of parts) {
      if (draws.length === 0 || sequence.hasEnded) continue;
      sequence.pendingRow = undefined;
      sequence.isSuspect = false;
      let right = 0;
      for (; ; right++) {
        this.accept(sequence, tokens[row + right], scores?.[row + right]);
        if (sequence.hasEnded || tokens[row + right] !== drafts[right]) break;
        sequence.lease.length++;
      }
      if (drafts.length > 0) sequence.misses = right === 0 ? sequence.misses + 1 : 0;
      this.drafting.draftedTokens += drafts.length;
      this.drafting.acceptedTokens += right;
    }
  }

  private accept(sequence: Sequence, token: number, score: ScoredToken | undefined): void {
    const { request } = sequence;
    try {
      if (token < 0) throw drawFailure(request.op, token);
      sequence.tokens.push(token);
      const { logprobs } = request;
      const own = score && logprobs !== undefined ? { ...score, top: score.top.slice(0, logprobs) } : undefined;
      if (!request.accept(token, own) || sequence.room === 0) this.end(sequence);
    } catch (error) {
      this.end(sequence, { error });
    }
  }

  private end(sequence: Sequence, failure?: { readonly error: unknown }): void {
    if (!this.sequences.delete(sequence)) return;
    sequence.hasEnded = true;
    this.cache.release(sequence.lease);
    sequence.settle(failure);
  }

  /** A step has failed as a whole, so nothing in the cache is known to be sound. The sequence that fails alone is to blame. */
  private recover(parts: readonly Pick<PlannedPart, 'sequence'>[], error: unknown): void {
    for (const { sequence } of parts) sequence.isSuspect = true;
    if (parts.length === 1) this.end(parts[0].sequence, { error });
    for (const sequence of this.sequences) {
      sequence.pendingRow = undefined;
      this.cache.release(sequence.lease);
    }
    this.cache.forget();
  }
}
