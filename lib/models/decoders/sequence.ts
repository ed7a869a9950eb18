// What a caller asks of the scheduler, and how far it has come.
import { currentObservers } from '../../support/observers.js';
import type { LongRotation } from '../blocks/rotary.js';
import type { BeamSearch } from './beam-search.js';
import { LogitEdits } from './logit-edits.js';
import type { LogitRule } from './logit-rules.js';
import { Lease } from './paged-cache.js';
import { uniformDraw } from './sampling.js';
import type { RowDraw, Sampling, ScoredToken } from './sampling.js';
import type { Source } from './source.js';

export interface Request {
  /** For errors. */
  readonly op: string;
  /** Not empty, and all in the vocabulary. */
  readonly prompt: readonly number[];
  /** The most tokens to add: at least 1, and with the prompt no more than the scheduler's `longest`. */
  readonly count: number;
  /** Requests share the blocks of a common prefix only if this is the same. */
  readonly salt: string;
  /** For a model with an encoder. Requests with the same salt must have the same. */
  readonly source?: Source;
  /** Whether no later request will have its salt, so that its blocks are not kept. */
  readonly isLast?: boolean;
  /** Chooses the tokens in place of `sampling`. The rules are called for each beam, and `accept` only at the end. */
  readonly search?: BeamSearch;
  readonly sampling: Sampling;
  readonly seed: number;
  /** They are called for each draw, once the tokens before it are known. One that throws fails this request alone. */
  readonly rules: readonly LogitRule[];
  /** While the rules cannot yet be called for the tokens so far, a promise of when they can. It must not reject. */
  readonly pendingRules?: () => Promise<void> | undefined;
  /** Whether the rules may be asked about guessed tokens. Without that, `accept` has had all that they are shown. */
  readonly takesDrafts: boolean;
  /** With this, `accept` gets each token's score, and those of so many of the likeliest. */
  readonly logprobs?: number;
  /** Gets each token in turn, and says whether to go on. */
  accept(token: number, score: ScoredToken | undefined): boolean;
}

export class Sequence {
  lease: Lease;
  /** All the sequences of its request, which has one for each beam. */
  siblings: readonly Sequence[] = [this];
  /** A beam that has no token to read until the others have had their step. */
  isWaiting = false;
  /** A beam's score so far. */
  total = 0;
  /** Whether all its positions take LongRoPE's long frequencies. */
  isLong = false;
  readonly observers = currentObservers();
  /** The row of the latest step that is drawing its next token, if one is. */
  pendingRow: number | undefined;
  /** How many times in a row none of its drafts was right. */
  misses = 0;
  /** It was in a step that failed, and runs alone until it has its next token. */
  isSuspect = false;
  /** Its rules were not ready for a step, and it sits out until they are. */
  isLate = false;
  hasStarted = false;
  hasEnded = false;

  constructor(
    readonly request: Request,
    private readonly salt: string,
    private readonly longRotation: LongRotation | undefined,
    readonly settle: (failure?: { readonly error: unknown }) => void,
  ) {
    this.lease = Lease.of([...request.prompt], `short ${salt}`, request.source);
    if (longRotation !== undefined && this.tokens.length > longRotation.after) this.becomeLong();
  }

  /** How many more tokens it may have before its keys and values must be computed anew. */
  get shortRoom(): number {
    return this.longRotation?.startsAnew === true && !this.isLong ? this.longRotation.after - this.length : Infinity;
  }

  /** Its lease must hold no blocks. Those of long texts differ from those of short ones, so they are not shared. */
  becomeLong(): void {
    this.isLong = true;
    this.lease = Lease.of(this.tokens, `long ${this.salt}`, this.request.source);
  }

  /** The prompt, and the tokens that have been accepted. */
  get tokens(): number[] {
    return this.lease.tokens;
  }

  /** With the token that is being drawn. */
  get length(): number {
    return this.tokens.length + Number(this.pendingRow !== undefined);
  }

  /** How many more tokens it may have. */
  get room(): number {
    return this.request.prompt.length + this.request.count - this.length;
  }

  /** For the token at this position. */
  drawAt(position: number): RowDraw {
    const { sampling, seed, prompt } = this.request;
    return { sampling, draw: sampling.temperature === 0 ? 0 : uniformDraw(seed, position - prompt.length) };
  }

  /** For the token after its own and these drafts. */
  editedDrawAfter(drafts: readonly number[], vocabularySize: number): RowDraw {
    const history = drafts.length === 0 ? this.tokens : this.tokens.concat(drafts);
    return { ...this.drawAt(history.length), edits: this.editsAfter(history, vocabularySize) };
  }

  editsAfter(history: readonly number[], vocabularySize: number): LogitEdits {
    const edits = new LogitEdits(vocabularySize);
    for (const rule of this.request.rules) rule(edits, history);
    return edits;
  }
}
