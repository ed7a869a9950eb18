// Decides what the next step computes. Sequences are served in their order of arrival: when blocks run out, the latest
// give theirs up and are computed again later, so the earliest always gets on.
import { draftsFor, mostDrafts } from './drafts.js';
import type { PagedCache } from './paged-cache.js';
import { greedyDraw } from './sampling.js';
import type { Sequence } from './sequence.js';
import { maxRows } from './stepper.js';
import type { Part } from './stepper.js';

export interface PlannedPart extends Part {
  readonly sequence: Sequence;
  /** The last of its ids, which are guesses. */
  readonly drafts: readonly number[];
  /** Of its first draw, among the step's. */
  readonly row: number;
}

export interface StepLimits {
  /** Of prompts, in one step. */
  readonly maxBatchTokens: number;
  readonly maxDraftTokens: number;
}

export interface PlanningStats {
  /** The tokens of prompts that were found in the cache. */
  cachedTokens: number;
  /** How often a call gave up its part of a full cache, to be computed again. */
  preemptions: number;
}

/** Drafts pay while a step waits for the weights and not for the arithmetic, which is up to about so many rows. */
const spareRows = mostDrafts + 1;

const isAdmitted = ({ lease }: Sequence): boolean => lease.tables !== undefined;

export class StepPlanner {
  readonly stats: PlanningStats = { cachedTokens: 0, preemptions: 0 };

  constructor(
    private readonly cache: PagedCache,
    private readonly limits: StepLimits,
  ) {}

  /** The leases grow by what it returns, drafts aside, so the step must be queued before anything else happens. */
  plan(sequences: readonly Sequence[]): PlannedPart[] {
    const parts: PlannedPart[] = [];
    const mayDraft = Math.min(this.limits.maxDraftTokens, Math.floor(spareRows / sequences.length) - 1);
    let [promptRoom, row, isFull] = [this.limits.maxBatchTokens, 0, false];
    for (const sequence of sequences) {
      if (row === maxRows) break;
      if (sequence.room === 0 || sequence.isWaiting) continue;
      const unread = this.cache.unread.length;
      if (sequence.shortRoom < 0) {
        this.cache.release(sequence.lease);
        sequence.becomeLong();
      }
      if (!isAdmitted(sequence)) {
        // It waits for its turn, and so finds the blocks of the prompts before it.
        if (isFull || (promptRoom === 0 && (sequence.length > 1 || sequence.lease.source !== undefined))) continue;
        isFull = sequence.pendingRow !== undefined || !this.admit(sequence, sequences);
        if (isFull) continue;
      }
      const left = sequence.length - sequence.lease.length;
      const count = left === 1 ? 1 : Math.min(left, promptRoom);
      if (count === 0) continue;
      while (isAdmitted(sequence) && !this.cache.reserve(sequence.lease, count)) {
        this.cache.release((sequences.findLast(isAdmitted) as Sequence).lease);
        this.stats.preemptions++;
        isFull = true;
      }
      if (!isAdmitted(sequence)) continue;
      if (left > 1) promptRoom -= count;
      // An encoder reads all of a source at once, however long it is.
      promptRoom = Math.max(0, promptRoom - (this.cache.unread.at(unread)?.source.length ?? 0));
      const part = this.partOf(sequence, count, left === 1 ? this.draft(sequence, mayDraft) : [], row);
      row += part.draws.length;
      parts.push(part);
    }
    return parts;
  }

  private admit(sequence: Sequence, all: readonly Sequence[]): boolean {
    if (!this.cache.admit(sequence.lease, all.filter(isAdmitted).length)) return false;
    if (!sequence.hasStarted) this.stats.cachedTokens += sequence.lease.length;
    return (sequence.hasStarted = true);
  }

  private draft(sequence: Sequence, most: number): number[] {
    const { tokens, length, room, misses, request, lease, isSuspect } = sequence;
    if (most < 1 || !request.takesDrafts || isSuspect) return [];
    const drafts = draftsFor(tokens, length - tokens.length, Math.min(most, room - 1, sequence.shortRoom), misses);
    return drafts.length > 0 && this.cache.reserve(lease, 1 + drafts.length) ? drafts : [];
  }

  private partOf(sequence: Sequence, count: number, drafts: readonly number[], row: number): PlannedPart {
    const { lease, tokens, length, pendingRow, request, isLong } = sequence;
    const start = lease.length;
    const ids = pendingRow === undefined ? tokens.slice(start, start + count) : [-1 - pendingRow];
    // With rules, the step's own draw is not used.
    const draws = Array.from({ length: start + count < length ? 0 : 1 + drafts.length }, (_, at) =>
      request.rules.length > 0 ? greedyDraw : sequence.drawAt(length + at),
    );
    lease.length += count;
    this.cache.publish(lease);
    const memory = lease.source && { blocks: lease.memory, length: lease.source.length };
    return {
      sequence,
      ids: ids.concat(drafts),
      start,
      isLong,
      tables: lease.tables as number[][],
      memory,
      draws,
      drafts,
      row,
    };
  }
}
