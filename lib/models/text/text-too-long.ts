/** A call that was not to truncate had a text, or a pair, of more tokens than the model takes. */
export class TextTooLongError extends RangeError {
  override readonly name = 'TextTooLongError';

  /** @internal */
  constructor(
    op: string,
    /** The text's place in the call. */
    readonly index: number,
    /** In tokens, with the special ones and a prefix or query. */
    readonly maxLength: number,
  ) {
    super(`${op}: text ${index} is over the model's limit of ${maxLength} tokens: shorten it, or pass truncate: true`);
  }
}
