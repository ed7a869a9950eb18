// SentencePiece's normaliser: a table of replacements, stored as a double-array trie over UTF-8. The library ignores
// the table and applies NFKC, which is close but not the same.
import type { Config } from '../json.js';

/** A character with its marks. `Intl.Segmenter` knows more cases, but none that is short enough to be looked up. */
const cluster =
  /\r\n|(?!\p{Join_Control})[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]|.(?:\p{Grapheme_Extend}|\p{Mc}|\p{Emoji_Modifier}|[\u0e33\u0eb3]|\u200d)*/gsu;

/** Longer clusters are replaced character by character. */
const maxClusterBytes = 5;

const offsetOf = (unit: number): number => (unit >>> 10) << ((unit & 0x200) >>> 6);
const labelOf = (unit: number): number => unit & 0x800000ff;
const hasLeaf = (unit: number): boolean => (unit & 0x100) !== 0;
const valueOf = (unit: number): number => unit & 0x7fffffff;

export function characterMapNormalizer(config: Config): (text: string) => string {
  const table = Buffer.from(config.string('precompiled_charsmap', ''), 'base64');
  if (table.length === 0) return (text) => text;
  const trieEnd = table.length < 4 ? Infinity : 4 + table.readUInt32LE(0);
  if (trieEnd > table.length) throw config.error('precompiled_charsmap is cut short');
  const units = Uint32Array.from({ length: (trieEnd - 4) >> 2 }, (_, index) => table.readUInt32LE(4 + 4 * index));
  const replacements = table.subarray(trieEnd);
  const key = Buffer.alloc(maxClusterBytes);

  /** That of the shortest start of the text that has one. */
  function replacementOf(text: string): string | undefined {
    const length = key.write(text);
    let node = offsetOf(units[0]);
    for (let at = 0; at < length && key[at] !== 0; at++) {
      const unit = units[node ^ key[at]];
      if (labelOf(unit) !== key[at]) break;
      node ^= key[at] ^ offsetOf(unit);
      if (!hasLeaf(unit)) continue;
      const start = valueOf(units[node]);
      return replacements.toString('utf8', start, replacements.indexOf(0, start));
    }
    return undefined;
  }

  return (text) =>
    text.replace(cluster, (found) => {
      const whole = Buffer.byteLength(found) <= maxClusterBytes ? replacementOf(found) : undefined;
      if (whole !== undefined || found.length === 1) return whole ?? found;
      return found.replace(/./gsu, (character) => replacementOf(character) ?? character);
    });
}
