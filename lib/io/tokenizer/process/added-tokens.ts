// The tokens that are found in a text before the model sees it, from all the files that transformers takes them from.
import { describeValue } from '../../../support/describe.js';
import { Config, isJsonObject } from '../../json.js';
import type { TokenizerClass } from '../classes.js';

/** As in tokenizer.json, but the library gives out the ids. */
export interface AddedToken {
  readonly content: string;
  readonly single_word: boolean;
  readonly lstrip: boolean;
  readonly rstrip: boolean;
  readonly normalized: boolean;
  readonly special: boolean;
}

export interface TokenFiles {
  /** tokenizer_config.json, over the defaults of the class. */
  readonly settings: Config;
  /** The keys of the settings that the files gave. */
  readonly stated: ReadonlySet<string>;
  readonly definition: Config;
  readonly specialTokensMap: Config;
  readonly addedTokens: Config;
}

const standardNames = ['bos', 'eos', 'unk', 'sep', 'pad', 'cls', 'mask'].map((name) => `${name}_token`);

/** A token is saved as its text, which makes it special, or as an object. */
function tokenConfig(source: string, saved: unknown, changes?: object): Config {
  if (typeof saved === 'string') return new Config(source, { content: saved, special: true });
  if (isJsonObject(saved)) return new Config(source, { ...saved, ...changes });
  throw new Error(`${source}: a token must be a string or an object, not ${describeValue(saved)}`);
}

function listIn(config: Config, key: string, changes?: object): Config[] {
  const list = config.get(key) ?? [];
  if (!Array.isArray(list)) throw config.error(`${key} must be a list`);
  return list.map((saved) => tokenConfig(`${config.source}: ${key}`, saved, changes));
}

const contentOf = (token: Config): string => token.string('content');

function flagsOf(token: Config, isNamed: boolean): AddedToken {
  const special = isNamed || token.flag('special', false);
  return {
    content: contentOf(token),
    single_word: token.flag('single_word', false),
    lstrip: token.flag('lstrip', false),
    rstrip: token.flag('rstrip', false),
    normalized: token.flag('normalized', !special),
    special,
  };
}

/** In the order in which transformers adds those that the vocabulary lacks. */
function namedTokens({ settings, specialTokensMap }: TokenFiles): Map<string, Config> {
  const named = new Map<string, Config | undefined>(standardNames.map((name) => [name, undefined]));
  const take = (from: Config, isName: (key: string) => boolean, changes?: object): void => {
    for (const [key, saved] of Object.entries(from.fields)) {
      const isToken = typeof saved === 'string' || isJsonObject(saved);
      if (!isName(key) || !(isToken || standardNames.includes(key))) continue;
      named.set(key, saved === null ? undefined : tokenConfig(`${from.source}: ${key}`, saved, changes));
    }
  };
  const endsInToken = (key: string): boolean => key.endsWith('_token');
  take(settings, endsInToken);
  take(specialTokensMap, endsInToken, { special: true });
  for (const file of [settings, specialTokensMap]) {
    for (const key of ['model_specific_special_tokens', 'extra_special_tokens']) {
      if (isJsonObject(file.get(key))) take(file.object(key), () => true);
    }
  }
  return new Map([...named].filter((entry): entry is [string, Config] => entry[1] !== undefined));
}

/** The special tokens with no names. Their key used to be `additional_special_tokens`. */
function extraTokens({ settings, specialTokensMap }: TokenFiles): Config[] | undefined {
  const [key, olderKey] = ['extra_special_tokens', 'additional_special_tokens'];
  const stated = settings.get(key);
  const keyInSettings = Object.keys(stated ?? {}).length === 0 && settings.has(olderKey) ? olderKey : key;
  const lists = [[settings, keyInSettings] as const, [specialTokensMap, key] as const].filter(([file, name]) =>
    Array.isArray(file.get(name)),
  );
  if (lists.length === 0) return undefined;
  return lists.flatMap(([file, name]) => listIn(file, name, file === settings ? undefined : { special: true }));
}

/** Those that are saved with ids, in that order, which gives them the same ids again if there is no gap. */
function numberedTokens(files: TokenFiles, statedSpecial: ReadonlySet<string>): Config[] {
  const { settings, definition, addedTokens } = files;
  const byId = new Map<number, Config>();
  if (settings.has('added_tokens_decoder')) {
    const saved = settings.object('added_tokens_decoder');
    for (const id of Object.keys(saved.fields)) byId.set(Number(id), saved.object(id));
  } else {
    for (const content of Object.keys(addedTokens.fields)) {
      const special = statedSpecial.has(content);
      byId.set(addedTokens.number(content), new Config(addedTokens.source, { content, special, normalized: !special }));
    }
    for (const token of listIn(definition, 'added_tokens')) byId.set(token.number('id'), token);
  }
  return [...byId].sort(([first], [second]) => first - second).map(([, token]) => token);
}

/** `named` has the texts of the special tokens that have names, such as `pad_token`. */
export function collectAddedTokens(
  files: TokenFiles,
  tokenizerClass: TokenizerClass,
): { added: AddedToken[]; named: ReadonlyMap<string, string> } {
  const { settings, stated, definition, specialTokensMap } = files;
  const named = namedTokens(files);
  const namedContents = new Set([...named.values()].map(contentOf));
  const statedExtras = extraTokens(files);
  const extras =
    statedExtras ??
    (specialTokensMap.has('additional_special_tokens')
      ? listIn(specialTokensMap, 'additional_special_tokens', { special: true })
      : (tokenizerClass.extraTokens?.(settings) ?? []).map((content) => tokenConfig(settings.source, content)));
  const statedNamed = standardNames.flatMap(
    (name) => ((stated.has(name) || specialTokensMap.has(name)) && named.get(name)) || [],
  );

  const added = new Map<string, AddedToken>();
  const add = (token: Config, isNamed: boolean): void => {
    const content = contentOf(token);
    if (content === '') return;
    const earlier = added.get(content);
    const made = flagsOf(token, isNamed);
    // A token that has once been special stays so.
    added.set(content, { ...made, special: made.special || earlier?.special === true });
  };

  if (tokenizerClass.pipeline === undefined) for (const token of listIn(definition, 'added_tokens')) add(token, false);
  for (const token of numberedTokens(files, new Set([...statedNamed, ...(statedExtras ?? [])].map(contentOf)))) {
    const earlier = added.get(contentOf(token));
    const isThere = earlier !== undefined && JSON.stringify(earlier) === JSON.stringify(flagsOf(token, false));
    if (!isThere) add(token, namedContents.has(contentOf(token)));
  }
  const specials = [...named.values(), ...extras];
  for (const token of specials) if (!added.has(contentOf(token))) add(token, namedContents.has(contentOf(token)));
  if (tokenizerClass.resetsSpecialTokens) {
    for (const token of specials) add(tokenConfig(token.source, contentOf(token)), true);
  }
  return { added: [...added.values()], named: new Map([...named].map(([name, token]) => [name, contentOf(token)])) };
}
