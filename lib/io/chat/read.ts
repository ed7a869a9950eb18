// Finds a model's chat template.
import { withFile } from '../files.js';
import { isJsonObject } from '../json.js';
import type { Config } from '../json.js';
import type { ModelFiles } from '../model-files.js';
import { decoderFor } from '../text.js';
import type { ChatTemplate } from './template.js';

const maxTemplateBytes = 1 << 20;

/** The settings may list several by name. A single one is the default. */
function templateIn(settings: Config, wanted: 'default' | 'tool_use'): string | undefined {
  const listed = settings.get('chat_template');
  if (!Array.isArray(listed))
    return listed === undefined || wanted !== 'default' ? undefined : settings.string('chat_template');
  const named = listed.filter(isJsonObject).find(({ name }) => name === wanted);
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
  const source = path === undefined ? templateIn(settings, 'default') : await readTemplateFile(path);
  if (source === undefined) return undefined;
  const controls = settings.get('chat_control_tokens');
  if (controls !== undefined && !(Array.isArray(controls) && controls.every((token) => typeof token === 'string'))) {
    throw settings.error('chat_control_tokens must be a list of strings');
  }
  const forTools = path === undefined ? templateIn(settings, 'tool_use') : undefined;
  // Late, so that a model with no template does not wait for the interpreter to load.
  return new (await import('./template.js')).ChatTemplate(source, controls, forTools);
}
