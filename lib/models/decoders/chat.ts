// Turns messages into the text that a model was trained to continue.
import { withFile } from '../../io/files.js';
import { isJsonObject } from '../../io/json.js';
import type { Config, JsonObject } from '../../io/json.js';
import type { ModelFiles } from '../../io/model-files.js';
import { decoderFor } from '../../io/text.js';
import { messageOf } from '../../support/describe.js';
import type { Template } from './jinja/index.js';
import type { Range } from './jinja/str.js';

const maxTemplateBytes = 1 << 20;

/** What transformers gives every template. Templates test for `none`, which an undefined variable is not. */
const fixedVariables = { add_generation_prompt: true, tools: null, documents: null };

/** A template may build a control token from one of these, as in `'<|' + role + '|>'`. Any other role is text. */
const knownRoles = ['system', 'developer', 'user', 'assistant', 'model', 'tool', 'function', 'ipython', 'observation'];

export interface RenderedChat {
  readonly text: string;
  /** The parts of the text that came from the messages, wherever the template has moved them. */
  readonly untrusted: readonly Range[];
}

export class ChatTemplate {
  /** Parsed when it is first needed, so that a model whose template cannot be read still takes plain prompts. */
  private template: Template | undefined;
  private readonly verdicts = new Map<string, boolean>();

  constructor(
    private readonly source: string,
    private readonly listedControls?: readonly string[],
  ) {}

  /** Ends where the assistant's answer starts. */
  async render(
    op: string,
    messages: readonly JsonObject[],
    namedTokens: Readonly<Record<string, string>>,
  ): Promise<RenderedChat> {
    // Late, so that a process with no chat does not wait for it to load.
    const { Template, fromJson } = await import('./jinja/index.js');
    try {
      const own = Object.entries({ ...namedTokens, ...fixedVariables });
      const rendered = (this.template ??= new Template(this.source)).render({
        ...Object.fromEntries(own.map(([name, value]) => [name, fromJson(value, () => true)])),
        messages: fromJson(messages, (text, key) => key === 'role' && knownRoles.includes(text)),
      });
      // The model would answer an empty prompt in place of the messages.
      if (rendered.text.trim() === '') throw new Error('it gives no text');
      return { text: rendered.text, untrusted: rendered.untrustedRanges() };
    } catch (cause) {
      throw new Error(`${op}: the model's chat template failed: ${messageOf(cause)}`, { cause });
    }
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

/** Where the settings list several by name, the default one. */
function templateIn(settings: Config): string | undefined {
  const listed = settings.get('chat_template');
  if (!Array.isArray(listed)) return listed === undefined ? undefined : settings.string('chat_template');
  const named = listed.filter(isJsonObject).find(({ name }) => name === 'default');
  return typeof named?.template === 'string' ? named.template : undefined;
}

async function readTemplateFile(path: string): Promise<string> {
  const bytes = await withFile(path, (file, size) => {
    if (size > maxTemplateBytes) throw new Error(`${path}: ${size} bytes are over the limit of ${maxTemplateBytes}`);
    return file.readFile();
  });
  try {
    return decoderFor(bytes).decode(bytes);
  } catch (cause) {
    throw new Error(`${path}: is not text in UTF-8: save it as that`, { cause });
  }
}

export async function readChatTemplate(files: ModelFiles): Promise<ChatTemplate | undefined> {
  const settings = await files.optionalConfig('tokenizer_config.json');
  const path = await files.find('chat_template.jinja');
  const source = path === undefined ? templateIn(settings) : await readTemplateFile(path);
  if (source === undefined) return undefined;
  const controls = settings.get('chat_control_tokens');
  if (controls !== undefined && !(Array.isArray(controls) && controls.every((token) => typeof token === 'string'))) {
    throw settings.error('chat_control_tokens must be a list of strings');
  }
  return new ChatTemplate(source, controls);
}
