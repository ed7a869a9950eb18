import { isUtf8 } from 'node:buffer';
import { messageOf } from '../../support/describe.js';
import { SlicedWork } from '../../support/steps.js';
import type { Steps } from '../../support/steps.js';
import { withFile } from '../files.js';
import { Config, isJsonObject } from '../json.js';
import type { JsonObject } from '../json.js';
import type { ModelFiles } from '../model-files.js';
import { parseDefinition } from './definition.js';
import type { Definition } from './definition.js';
import { createEngine } from './engine.js';
import type { Engine } from './engine.js';
import { withOverrides } from './overrides.js';
import { Tokenizer } from './tokenizer.js';

/** Where a model has no limit, transformers writes 1e30. */
const maxStatedLength = 2 ** 31;

/** A larger file is left to the reader of whole files, which has a limit. */
const maxBytes = 64 << 20;

async function inSlices<Result>(steps: Steps<Result>): Promise<Result> {
  const results: Result[] = [];
  function* keepResult(): Steps<void> {
    results.push(yield* steps);
  }
  await new SlicedWork(keepResult()).done;
  return results[0];
}

async function readDefinition(path: string): Promise<Definition> {
  const text = await withFile(path, async (file, size) => {
    const bytes = size > maxBytes ? Buffer.alloc(0) : await file.readFile();
    return isUtf8(bytes) ? bytes.toString().replace(/^\ufeff/, '') : '';
  });
  return (await inSlices(parseDefinition(path, text))) ?? { config: await Config.read(path) };
}

/** The truncation in tokenizer.json is left over from training, and transformers ignores it too. */
function statedMaxLength(settings: Config): number {
  return settings.number('model_max_length', Infinity) > maxStatedLength
    ? Infinity
    : settings.count('model_max_length');
}

/** Padding is masked, so any id serves a model that names none. */
function padIdOf(engine: Engine, settings: Config, definition: Config): number {
  const named = settings.get('pad_token') ?? definition.object('padding').get('pad_token');
  const token = isJsonObject(named) ? named.content : named;
  return (typeof token === 'string' ? engine.model.tokens_to_ids.get(token) : undefined) ?? 0;
}

/** What sentence-transformers changes in a model's tokenizer. */
export interface TokenizerChanges {
  /** These go over the fields of tokenizer_config.json. */
  readonly settings?: JsonObject;
  /** Lowers the case before the tokenizer's own normalizer. */
  readonly lowerCase?: boolean;
}

/** `positions` is the most that the model can take, whatever its tokenizer's files say. */
export async function readTokenizer(
  files: ModelFiles,
  positions = Infinity,
  changes: TokenizerChanges = {},
): Promise<Tokenizer> {
  const definition = await readDefinition(await files.require('tokenizer.json'));
  const saved = await files.optionalConfig('tokenizer_config.json');
  const settings = new Config(saved.source, { ...saved.fields, ...changes.settings });
  settings.oneOf('truncation_side', ['right'], 'right');
  const engine = await inSlices(
    createEngine(
      { ...definition, config: withOverrides(definition.config, settings) },
      {
        lowerCase: changes.lowerCase ?? false,
        cleanUpSpaces: settings.flag('clean_up_tokenization_spaces', false),
      },
    ),
  );
  const maxLength = Math.min(statedMaxLength(settings), positions);
  const padId = padIdOf(engine, settings, definition.config);
  try {
    return new Tokenizer(engine, maxLength, padId);
  } catch (cause) {
    throw definition.config.error(`its post_processor cannot be used: ${messageOf(cause)}`);
  }
}
