// Turns messages into the text that a model was trained to continue.
import { withFile } from '../../io/files.js';
import { isJsonObject } from '../../io/json.js';
import type { Config } from '../../io/json.js';
import type { ModelFiles } from '../../io/model-files.js';
import { decoderFor } from '../../io/text.js';
import { describeValue, messageOf } from '../../support/describe.js';

export interface ChatMessage {
  /** Such as `system`, `user` or `assistant`. */
  role: string;
  content: string;
}

/** Not the engine's own type, whose declarations do not check in a project that resolves modules as Node does. */
interface Template {
  render(variables: Record<string, unknown>): string;
}

const maxTemplateBytes = 1 << 20;
const maxMessages = 4096;

/** What transformers gives every template. Templates test for `none`, which an undefined variable is not. */
const fixedVariables = { add_generation_prompt: true, tools: null, documents: null };

function checkMessages(op: string, messages: readonly unknown[]): ChatMessage[] {
  if (messages.length === 0 || messages.length > maxMessages) {
    throw new RangeError(`${op}: expected 1 to ${maxMessages} messages, not ${messages.length}`);
  }
  return Array.from(messages, (message, index) => {
    const { role, content } = isJsonObject(message) ? message : { role: undefined, content: undefined };
    if (typeof role === 'string' && typeof content === 'string') return { role, content };
    throw new TypeError(`${op}: message ${index} is ${describeValue(message)}, not { role, content } with two strings`);
  });
}

export class ChatTemplate {
  /** Parsed when it is first needed, so that a model whose template cannot be read still takes plain prompts. */
  private template: Template | undefined;

  constructor(
    private readonly parse: () => Template,
    private readonly specialTokens: Readonly<Record<string, unknown>>,
  ) {}

  /** Ends where the assistant's answer starts. */
  render(op: string, messages: readonly unknown[]): string {
    const variables = { ...this.specialTokens, ...fixedVariables, messages: checkMessages(op, messages) };
    try {
      const text = (this.template ??= this.parse()).render(variables);
      // The model would answer an empty prompt in place of the messages.
      if (text.trim() === '') throw new Error('it gives no text');
      return text;
    } catch (cause) {
      throw new Error(`${op}: the model's chat template failed: ${messageOf(cause)}`, { cause });
    }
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

/** Under the names that templates know them by, such as `bos_token`. Older models have a file for them. */
async function readSpecialTokens(files: ModelFiles, settings: Config): Promise<Record<string, string>> {
  const older = settings.has('added_tokens_decoder')
    ? undefined
    : await files.optionalConfig('special_tokens_map.json');
  const tokens = Object.entries({ ...settings.fields, ...older?.fields }).flatMap(([name, token]) => {
    const text = isJsonObject(token) ? token.content : token;
    return name.endsWith('_token') && typeof text === 'string' ? [[name, text] as const] : [];
  });
  return Object.fromEntries(tokens);
}

export async function readChatTemplate(files: ModelFiles): Promise<ChatTemplate | undefined> {
  const settings = await files.optionalConfig('tokenizer_config.json');
  const path = await files.find('chat_template.jinja');
  const source = path === undefined ? templateIn(settings) : await readTemplateFile(path);
  if (source === undefined) return undefined;
  // Late, so that a process with no chat model does not wait for it to load.
  const jinja = await import('@huggingface/jinja');
  // Python's Jinja reads every line ending as LF, and a checkout on Windows has CRLF.
  const parse = (): Template => new jinja.Template(source.replace(/\r\n?/g, '\n'));
  return new ChatTemplate(parse, await readSpecialTokens(files, settings));
}
