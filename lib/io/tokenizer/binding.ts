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
  tokenToWord(token: number): number | null;
}

export interface NativeDecoder {
  decode(tokens: readonly string[]): string;
}

export interface NativeTokenizer {
  encode(text: string, pair: string | null, options: { addSpecialTokens: boolean }): Promise<NativeEncoding>;
  getDecoder(): NativeDecoder | null;
  idToToken(id: number): string | null;
  tokenToId(token: string): number | null;
}

/** Makes a tokenizer from the fields of a tokenizer.json. A panic in it, or in what it makes, aborts the process. */
export type Binding = (definition: object) => NativeTokenizer;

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
    const { Tokenizer } = createRequire(path)(path) as { Tokenizer: { fromString(json: string): NativeTokenizer } };
    return (definition) => Tokenizer.fromString(JSON.stringify(definition));
  } catch (cause) {
    throw new Error(`tracefuse cannot load its tokenizer library: ${messageOf(cause)}`, { cause });
  }
}

/** For trying the other parts of a tokenizer on their own. */
export function wordLevel(vocab: Readonly<Record<string, number>> = {}): object {
  return { type: 'WordLevel', vocab, unk_token: '' };
}
