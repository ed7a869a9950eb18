// From a text or messages to the tokens that the model continues.
import type { Tokenizer } from '../../io/tokenizer/tokenizer.js';
import { describeValue } from '../../support/describe.js';
import type { ChatTemplate, RenderedChat } from '../../io/chat/template.js';
import { readMessages } from '../../io/chat/messages.js';
import type { ChatMessage } from '../../io/chat/messages.js';

/** A text to continue, or a chat to answer. */
export type Prompt = string | readonly ChatMessage[];

/** A prompt may have so many in all, or for each of the model's positions if that is more. */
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

  /**
   * Has read the messages when it returns, so the caller may change them. By default, a string may spell control
   * tokens and a message may not.
   */
  async read(
    op: string,
    prompt: Prompt,
    allowControlTokens: boolean | undefined,
    signal: AbortSignal,
  ): Promise<number[]> {
    const { tokenizer, template, positions, startToken } = this;
    const isText = typeof prompt === 'string';
    const { text, untrusted } = isText
      ? { text: prompt, untrusted: [[0, prompt.length] as const] }
      : this.render(op, prompt);
    this.checkLength(op, text.length);
    const ids = await tokenizer.encodePrompt(op, text, {
      // A template has put in the special tokens itself.
      addSpecialTokens: isText,
      limit: positions,
      plain: (allowControlTokens ?? isText) ? [] : untrusted,
      alsoControl: tokenizer.controlsOf(isText ? undefined : template),
      signal,
    });
    if (ids.length >= positions) {
      throw new RangeError(`${op}: the prompt leaves no room in the model's length of ${positions} tokens`);
    }
    if (ids.length > 0) return ids;
    if (startToken === undefined) throw new RangeError(`${op}: the prompt is empty, and the model has no bos_token_id`);
    return [startToken];
  }

  private render(op: string, messages: readonly ChatMessage[]): RenderedChat {
    if (!Array.isArray(messages)) {
      throw new TypeError(`${op}: expected a string or an array of messages, not ${describeValue(messages)}`);
    }
    if (this.template === undefined) throw new TypeError(`${op}: the model has no chat template, so give it a string`);
    // JSON is longer than its texts, and a template leaves some of them out.
    const copies = readMessages(op, messages, (length) => this.checkLength(op, length, 4));
    return this.template.render(op, copies, this.tokenizer.namedTokens);
  }

  private checkLength(op: string, length: number, allowance = 1): void {
    const limit = allowance * Math.max(maxCharacters.inAll, maxCharacters.perToken * this.positions);
    if (length <= limit) return;
    throw new RangeError(
      `${op}: a prompt of ${length} characters is over the limit of ${limit} for the model's length of ${this.positions} tokens`,
    );
  }
}
