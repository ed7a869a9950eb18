// The bytes of each token, as strings with a character for each byte.
import type { Spelling } from '../tokenizer/decoding.js';
import { specialMark } from './protocol.js';

export function bytesOf(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** GPT-2's alphabet keeps the printable bytes, and gives the others the characters from U+0100 on. */
function byteLevelAlphabet(): Map<string, string> {
  let next = 0x100;
  const bytes = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(byte));
  return new Map(bytes.map((byte) => [/[!-~¡-¬®-ÿ]/.test(byte) ? byte : String.fromCharCode(next++), byte]));
}

/** A token that is never to be written has none. */
export function tokenBytes({ tokens, ends, specialIds, kind }: Spelling, size: number): string[] {
  const [alphabet, specials] = [byteLevelAlphabet(), new Set(specialIds)];
  const decode = (token: string): string => {
    if (kind === 'byteLevel') {
      const bytes = Array.from(token, (character) => alphabet.get(character));
      return bytes.includes(undefined) ? bytesOf(token) : bytes.join('');
    }
    const isByte = kind === 'byteFallback' && /^<0x[\da-fA-F]{2}>$/.test(token);
    return isByte ? String.fromCharCode(Number(token.slice(1, -1))) : bytesOf(token.replaceAll('▁', ' '));
  };
  return Array.from({ length: size }, (_, id) => {
    if (specials.has(id)) return specialMark(id);
    const bytes = id < ends.length ? decode(tokens.slice(id === 0 ? 0 : ends[id - 1], ends[id])) : '';
    // Only the marks have these.
    return bytes.includes('\x01') || bytes.includes('\x03') ? '' : bytes;
  });
}
