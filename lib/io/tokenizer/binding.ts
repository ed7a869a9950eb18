// Hugging Face's binding of its Rust library: the npm package `tokenizers`, of which we ship one binary for a platform.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { messageOf } from '../../support/describe.js';

export interface NativeEncoding {
  getLength(): number;
  getIds(): number[];
  getTypeIds(): number[];
  /** In code points. */
  getOffsets(): [number, number][];
  getWordIds(): (number | null)[];
  tokenToWord(token: number): number | null;
}

export interface NativeDecoder {
  decode(tokens: readonly string[]): string;
}

export interface AddedTokenFlags {
  readonly singleWord: boolean;
  readonly leftStrip: boolean;
  readonly rightStrip: boolean;
  readonly normalized: boolean;
}

export interface NativeTokenizer {
  addAddedTokens(tokens: readonly object[]): number;
  encode(text: string, pair: string | null, options: { addSpecialTokens: boolean }): Promise<NativeEncoding>;
  getDecoder(): NativeDecoder | null;
  idToToken(id: number): string | null;
  tokenToId(token: string): number | null;
}

/** A panic in any of this aborts the process. */
export interface Binding {
  readonly Tokenizer: { fromString(definition: string): NativeTokenizer };
  readonly AddedToken: new (content: string, isSpecial: boolean, flags: AddedTokenFlags) => object;
}

/** The version in package.json, against which the tests run. */
const version = '0.23.2';

function binaryName(): string {
  const { platform, arch } = process;
  if (platform !== 'linux') return `tokenizers.${platform}-${arch}.node`;
  return `tokenizers.linux-${arch}-${existsSync('/etc/alpine-release') ? 'musl' : 'gnu'}.node`;
}

/** A checkout has the whole package, and so has a user whose platform we ship nothing for. */
export function findBinary(packageRoot: string): string {
  const name = binaryName();
  const shipped = join(packageRoot, 'prebuilds', 'tokenizers', name);
  if (existsSync(shipped)) return shipped;
  try {
    return createRequire(join(packageRoot, 'package.json')).resolve(`tokenizers/${name}`);
  } catch (cause) {
    throw new Error(`tracefuse has no ${name} for this platform: run "npm install tokenizers@${version}"`, { cause });
  }
}

export function loadBinding(path: string): Binding {
  try {
    return createRequire(path)(path) as Binding;
  } catch (cause) {
    throw new Error(`tracefuse cannot load its tokenizer library: ${messageOf(cause)}`, { cause });
  }
}

/** A tokenizer for using some parts of a tokenizer.json on their own. */
export function withoutModel(
  binding: Binding,
  parts: object,
  vocab: Readonly<Record<string, number>> = {},
): NativeTokenizer {
  return binding.Tokenizer.fromString(JSON.stringify({ ...parts, model: { type: 'WordLevel', vocab, unk_token: '' } }));
}
