// Turns messages into the text that a model was trained to continue.
import type { JsonObject } from '../json.js';
import { messageOf } from '../../support/describe.js';
import { fromJson, Template } from './jinja/index.js';
import type { Range } from './jinja/str.js';

/** A template may build a control token from one of these, as in `'<|' + role + '|>'`. Any other role is text. */
const knownRoles = ['system', 'developer', 'user', 'assistant', 'model', 'tool', 'function', 'ipython', 'observation'];

export interface RenderedChat {
  readonly text: string;
  /** The parts of the text that came from the messages, wherever the template has moved them. */
  readonly untrusted: readonly Range[];
}

export interface RenderOptions {
  /** By default, the chat ends where the assistant's answer starts. */
  readonly addGenerationPrompt?: boolean;
  readonly tools?: readonly JsonObject[];
}

/** Put after a begun message, to find where the template has put its end. The space shows whether it was trimmed. */
const endOfBegun = 'END_OF_THE_BEGUN_MESSAGE ';

export class ChatTemplate {
  /** Some models have a second template for chats with tools. */
  readonly forTools: ChatTemplate;
  /** Parsed when it is first needed, so that a model whose template cannot be read still takes plain prompts. */
  private template: Template | undefined;
  private readonly verdicts = new Map<string, boolean>();

  constructor(
    private readonly source: string,
    private readonly listedControls?: readonly string[],
    toolSource?: string,
  ) {
    this.forTools = toolSource === undefined ? this : new ChatTemplate(toolSource, listedControls);
  }

  render(
    op: string,
    messages: readonly JsonObject[],
    namedTokens: Readonly<Record<string, string>>,
    { addGenerationPrompt = true, tools }: RenderOptions = {},
  ): RenderedChat {
    try {
      // Templates test for `none`, which an undefined variable is not.
      const own = Object.entries({ ...namedTokens, documents: null, add_generation_prompt: addGenerationPrompt });
      const rendered = (this.template ??= new Template(this.source)).render({
        ...Object.fromEntries(own.map(([name, value]) => [name, fromJson(value, () => true)])),
        tools: fromJson(tools ?? null, () => false),
        messages: fromJson(messages, (text, key) => key === 'role' && knownRoles.includes(text)),
      });
      // The model would answer an empty prompt in place of the messages.
      if (rendered.text.trim() === '') throw new Error('it gives no text');
      return { text: rendered.text, untrusted: rendered.untrustedRanges() };
    } catch (cause) {
      throw new Error(`${op}: the model's chat template failed: ${messageOf(cause)}`, { cause });
    }
  }

  /** It ends inside the last message, as with transformers' `continue_final_message`. */
  renderBegun(
    op: string,
    messages: readonly JsonObject[],
    namedTokens: Readonly<Record<string, string>>,
    tools: RenderOptions['tools'],
  ): RenderedChat {
    const last = messages[messages.length - 1];
    if (last.role !== 'assistant' || typeof last.content !== 'string')
      throw new TypeError(`${op}: a begun message must have the role "assistant", and a string as its content`);
    const marked = messages.with(-1, { ...last, content: last.content + endOfBegun });
    const whole = this.render(op, marked, namedTokens, { addGenerationPrompt: false, tools });
    const end = whole.text.lastIndexOf(endOfBegun.trim());
    if (end < 0) throw new TypeError(`${op}: the model's chat template leaves out the begun message`);
    const text = whole.text.startsWith(endOfBegun, end) ? whole.text.slice(0, end) : whole.text.slice(0, end).trimEnd();
    const kept = whole.untrusted.filter(([start]) => start < text.length);
    return { text, untrusted: kept.map(([start, stop]) => [start, Math.min(stop, text.length)]) };
  }

  /** Whether an added token that is not marked as special gives a chat its structure all the same. Ask after `render`. */
  isControl(token: string): boolean {
    const verdict = this.verdicts.get(token) ?? this.listedControls?.includes(token) ?? this.spells(token);
    this.verdicts.set(token, verdict);
    return verdict;
  }

  private spells(token: string): boolean {
    // Some vocabularies add words, single marks and runs of spaces, which any template has.
    if (token.length === 1 || /^[\p{L}\p{N}\s]*$/u.test(token)) return false;
    const literals = this.template?.literals ?? [];
    const surrounds = (role: string): boolean => {
      const [before, after]: (string | undefined)[] = token.toLowerCase().split(role);
      const has = (side: 'startsWith' | 'endsWith', part: string): boolean =>
        literals.some((literal) => literal.toLowerCase()[side](part));
      return after !== undefined && has('endsWith', before) && has('startsWith', after);
    };
    return literals.some((literal) => literal.includes(token)) || knownRoles.some(surrounds);
  }
}
