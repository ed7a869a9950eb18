// transformers' beam search: which continuations of the likeliest texts so far go on, and which finished text is best.
export const maxBeams = 64;

export const earlyStoppings = [false, true, 'never'] as const;

export interface BeamSettings {
  readonly numBeams: number;
  /** A finished text's log-probability is divided by its length to this power. */
  readonly lengthPenalty: number;
  readonly earlyStopping: (typeof earlyStoppings)[number];
  /** Whether the probabilities add up to 1 again after the rules. */
  readonly renormalizes: boolean;
  readonly endTokens: readonly number[];
}

export interface BeamHooks {
  /** Whether a token ends a text although it is no end token. */
  readonly stops?: (history: readonly number[], token: number) => boolean;
  /** A last rule, which can read the scores that it changes. */
  readonly refine?: (scores: Float32Array, history: readonly number[]) => void;
}

/** A text with one more token. */
export interface Continuation {
  /** The very array that was offered. */
  readonly history: readonly number[];
  readonly token: number;
  /** The sum of the scores of all its tokens. */
  readonly total: number;
}

export function logSumExp(scores: Float32Array): number {
  let [peak, sum] = [-Infinity, 0];
  for (let at = 0; at < scores.length; at++) if (scores[at] > peak) peak = scores[at];
  if (peak === -Infinity) return peak;
  for (let at = 0; at < scores.length; at++) sum += Math.exp(scores[at] - peak);
  return peak + Math.log(sum);
}

/** The tokens with the highest scores, best first. None of them is ruled out. */
function likeliest(scores: Float32Array, count: number): number[] {
  const best: number[] = [];
  let least = -Infinity;
  for (let token = 0; token < scores.length; token++) {
    if (!(scores[token] > least)) continue;
    let at = Math.min(best.length, count - 1);
    for (; at > 0 && scores[best[at - 1]] < scores[token]; at--) best[at] = best[at - 1];
    best[at] = token;
    if (best.length === count) least = scores[best[count - 1]];
  }
  return best;
}

/** With one beam it takes the likeliest token at each step, and its scores may be logits. Otherwise they are logprobs. */
export class BeamSearch {
  readonly width: number;
  /** So many are looked at that `width` are left if each beam's end tokens are among them. */
  private readonly considered: number;
  private readonly offers: Continuation[] = [];
  /** Best first. */
  private readonly finished: { readonly tokens: readonly number[]; readonly score: number }[] = [];
  private length = 0;

  /** `count` is the most tokens to add. */
  constructor(
    private readonly settings: BeamSettings,
    private readonly count: number,
    private readonly hooks: BeamHooks = {},
  ) {
    this.width = settings.numBeams;
    this.considered = Math.max(2, 1 + settings.endTokens.length) * this.width;
  }

  /** The new tokens of the best finished text, if there is one. */
  get best(): readonly number[] | undefined {
    return this.finished.at(0)?.tokens;
  }

  /** Takes one beam's scores for its next token. */
  offer(history: readonly number[], total: number, scores: Float32Array): void {
    this.hooks.refine?.(scores, history);
    const shift = this.settings.renormalizes ? logSumExp(scores) : 0;
    for (const token of likeliest(scores, this.considered))
      this.offers.push({ history, token, total: Math.fround(total + Math.fround(scores[token] - shift)) });
  }

  /** For when all beams have made their offers. Returns those that go on, which are none once the search is over. */
  choose(): Continuation[] {
    const { width, finished } = this;
    const offers = this.offers.splice(0).sort((first, second) => second.total - first.total);
    const running: Continuation[] = [];
    const length = ++this.length;
    for (const [rank, offer] of offers.slice(0, this.considered).entries()) {
      if (running.length === width) break;
      const { history, token, total } = offer;
      if (length < this.count && !this.settings.endTokens.includes(token) && !this.hooks.stops?.(history, token)) {
        running.push(offer);
      } else if (rank < width) {
        const tokens = [...history.slice(history.length + 1 - length), token];
        finished.push({ tokens, score: this.scoreOf(total, length) });
      }
    }
    finished.sort((first, second) => second.score - first.score).splice(width);
    return running.length > 0 && this.mayImprove(running[0].total) ? running : [];
  }

  private scoreOf(total: number, length: number): number {
    return total / length ** this.settings.lengthPenalty;
  }

  private mayImprove(total: number): boolean {
    const { earlyStopping, lengthPenalty } = this.settings;
    const { finished, width } = this;
    if (finished.length < width) return true;
    if (earlyStopping === true || width === 1) return false;
    const bestLength = earlyStopping === 'never' && lengthPenalty > 0 ? this.count : this.length;
    return this.scoreOf(total, bestLength) > finished[width - 1].score;
  }
}
