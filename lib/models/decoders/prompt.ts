// From a text or messages to the tokens that the model continues.
import type { Tokenizer } from '../../io/tokenizer/tokenizer.js';
import { describeValue } from '../../support/describe.js';
import { SlicedWork } from '../../support/steps.js';
import type { Steps } from '../../support/steps.js';
import type { ChatMessage, ChatTemplate } from './chat.js';

/** A text to continue, or a chat to answer. */
export type Prompt = string | readonly ChatMessage[];

/** The tokenizer reads at least so much of a text, in all and for each token that is asked for. */
const maxCharacters = { inAll: 1 << 18, perToken: 16 };

export class PromptReader {
  constructor(
    private readonly tokenizer: Tokenizer,
    private readonly template: ChatTemplate | undefined,
    private readonly positions: number,
    /** Stands for an empty prompt. */
    private readonly startToken: number | undefined,
  ) {}

  get takesMessages(): boolean {
    return this.template !== undefined;
  }

  /** Has read the messages when it returns, so the caller may change them. Long work shares the event loop. */
  read(op: string, prompt: Prompt): Promise<number[]> {
    const text = this.textOf(op, prompt);
    const limit = Math.max(maxCharacters.inAll, maxCharacters.perToken * this.positions);
    if (text.length > limit) {
      throw new RangeError(
        `${op}: a prompt of ${text.length} characters is over the limit of ${limit} for the model's length of ${this.positions} tokens`,
      );
    }
    const tokens: number[] = [];
    // A template has put in the special tokens itself.
    return new SlicedWork(this.tokenize(op, text, typeof prompt === 'string', tokens)).done.then(() => tokens);
  }

  private textOf(op: string, prompt: Prompt): string {
    if (typeof prompt === 'string') return prompt;
    if (!Array.isArray(prompt)) {
      throw new TypeError(`${op}: expected a string or an array of messages, not ${describeValue(prompt)}`);
    }
    if (this.template === undefined) throw new TypeError(`${op}: the model has no chat template, so give it a string`);
    return this.template.render(op, prompt);
  }

  private *tokenize(op: string, text: string, addSpecialTokens: boolean, tokens: number[]): Steps<void> {
    const { tokenizer, positions, startToken } = this;
    const ids = addSpecialTokens
      ? (yield* tokenizer.encodeInSteps(op, text, positions)).ids
      : yield* tokenizer.tokensInSteps(text, positions);
    if (ids.length >= positions) {
      throw new RangeError(`${op}: the prompt leaves no room in the model's length of ${positions} tokens`);
    }
    for (const id of ids) tokens.push(id);
    if (tokens.length > 0) return;
    if (startToken === undefined) throw new RangeError(`${op}: the prompt is empty, and the model has no bos_token_id`);
    tokens.push(startToken);
  }
}
