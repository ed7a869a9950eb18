import { logitEdits } from '../../tensor/decoding.js';

type Edit = Record<(typeof logitEdits)[number], number>;

/** The changes to one row of logits. Whatever their order, a token gets its biases, then its penalty, then what is added. */
export class LogitEdits {
  /** A bit for each token that may be drawn, from the lowest bit of the first word on. */
  mask: Int32Array | undefined;
  private readonly byToken = new Map<number, Edit>();

  constructor(private readonly vocabularySize: number) {}

  get count(): number {
    return this.byToken.size;
  }

  bias(token: number, amount: number): void {
    this.editOf(token).before += amount;
  }

  /** Divides a positive logit, and multiplies a negative one. A token is penalised once. */
  penalize(token: number, factor: number): void {
    const edit = this.editOf(token);
    if (edit.factor !== 0) edit.factor = factor;
  }

  add(token: number, amount: number): void {
    this.editOf(token).after += amount;
  }

  ban(token: number): void {
    this.replace(token, -Infinity);
  }

  /** Rules out the tokens whose bits are not set, and any past the mask's end. It takes a copy. */
  allowOnly(mask: Int32Array): void {
    const earlier = this.mask;
    this.mask = earlier === undefined ? mask.slice() : earlier.map((word, at) => word & (mask[at] ?? 0));
  }

  /** These become equally likely and all others impossible, whatever came before. */
  force(tokens: readonly number[]): void {
    this.byToken.clear();
    this.mask = new Int32Array(Math.ceil(this.vocabularySize / 32));
    for (const token of tokens) {
      this.mask[token >> 5] |= 1 << token;
      this.replace(token, 0);
    }
  }

  /** Returns where they end in the table. */
  writeTo(table: Float64Array, start: number): number {
    let at = start;
    for (const edit of this.byToken.values()) for (const name of logitEdits) table[at++] = edit[name];
    return at;
  }

  /** What the op `drawTokens` does with them, for scores that are in JavaScript. */
  applyTo(scores: Float32Array): void {
    for (const { token, before, factor, after } of this.byToken.values()) {
      const biased = scores[token] + before;
      scores[token] = (factor === 0 ? 0 : biased < 0 ? biased * factor : biased / factor) + after;
    }
    const { mask } = this;
    if (mask === undefined) return;
    for (let token = 0; token < scores.length; token++)
      if (((mask[token >> 5] ?? 0) & (1 << token)) === 0) scores[token] = -Infinity;
  }

  private replace(token: number, logit: number): void {
    Object.assign(this.editOf(token), { factor: 0, after: logit });
  }

  /** An id that no token has is harmless. */
  private editOf(token: number): Edit {
    let edit = this.byToken.get(token);
    if (edit !== undefined) return edit;
    edit = { token, before: 0, factor: 1, after: 0 };
    if (token >= 0 && token < this.vocabularySize) this.byToken.set(token, edit);
    return edit;
  }
}
