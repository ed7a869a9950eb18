// Sets of characters, as the bytes that spell them inside a JSON string.
import { byteClass, literal } from './rules.js';
import type { Range } from './rules.js';

export const anyCharacter: readonly Range[] = [
  [0, 0xd7ff],
  [0xe000, 0x10ffff],
];

/** The surrogates are exactly one block. */
const blockSize = 0x800;
let blocks: string[] | undefined;

function allBlocks(): string[] {
  const codes = Array.from({ length: blockSize }, (_, at) => at);
  return (blocks ??= Array.from({ length: 0x110000 / blockSize }, (_, block) =>
    block * blockSize === 0xd800 ? '' : String.fromCodePoint(...codes.map((at) => block * blockSize + at)),
  ));
}

/** What one atom of a regular expression matches, such as `[a-z]` or `\p{L}`. JavaScript's own engine is asked. */
export function charactersOf(atom: string): readonly Range[] {
  const code = atom.codePointAt(0) as number;
  if (atom !== '.' && atom === String.fromCodePoint(code)) return code >> 11 === 0x1b ? [] : [[code, code]];
  // Most atoms can be seen to match only ASCII, which spares a search through a million characters.
  const isAscii = /^(?!\.|\[\^)(?:[ -[\]-~]|\\[dw\W])+$/.test(atom) && Buffer.byteLength(atom) === atom.length;
  const ranges: [number, number][] = [];
  const runs = new RegExp(`(?:${atom})+`, 'gu');
  for (const block of isAscii ? [String.fromCharCode(...Array(128).keys())] : allBlocks()) {
    for (const [run] of block.matchAll(runs)) {
      const first = run.codePointAt(0) as number;
      const last = first + run.length / (first > 0xffff ? 2 : 1) - 1;
      const before = ranges.at(-1);
      if (before?.[1] === first - 1) before[1] = last;
      else ranges.push([first, last]);
    }
  }
  return ranges;
}

/** Sequences of byte classes that match the UTF-8 of these characters, and no other bytes. */
function inUtf8([first, last]: Range): string[] {
  const cutAfter = (end: number): string[] => [...inUtf8([first, end]), ...inUtf8([end + 1, last])];
  for (const end of [0x7ff, 0xffff]) if (first <= end && end < last) return cutAfter(end);
  for (const low of [0x3f, 0xfff, 0x3ffff]) {
    if ((first & ~low) === (last & ~low)) break;
    if ((first & low) !== 0) return cutAfter(first | low);
    if ((last & low) !== low) return cutAfter((last & ~low) - 1);
  }
  const [from, to] = [first, last].map((code) => Buffer.from(String.fromCodePoint(code)));
  return [Array.from(from, (byte, at) => byteClass([[byte, to[at]]])).join(' ')];
}

function within(ranges: readonly Range[], [least, most]: Range): Range[] {
  return ranges
    .map(([first, last]): Range => [Math.max(first, least), Math.min(last, most)])
    .filter(([first, last]) => first <= last);
}

const unescapedAscii: readonly Range[] = [
  [0x20, 0x21],
  [0x23, 0x5b],
  [0x5d, 0x7f],
];

/** The ways to write one of them. Control characters with no short escape are left out. */
export function spellingsOf(ranges: readonly Range[]): { ascii: string[]; wide: string[] } {
  const plain = unescapedAscii.flatMap((part) => within(ranges, part));
  const escapes = ['"', '\\', '\b', '\f', '\n', '\r', '\t']
    .filter((character) => within(ranges, [character.charCodeAt(0), character.charCodeAt(0)]).length > 0)
    .map((character) => JSON.stringify(character).charCodeAt(2))
    .map((code): Range => [code, code]);
  return {
    ascii: [
      ...(plain.length > 0 ? [byteClass(plain)] : []),
      ...(escapes.length > 0 ? [`${literal('\\')} ${byteClass(escapes)}`] : []),
    ],
    wide: within(ranges, [0x80, 0x10ffff]).flatMap(inUtf8),
  };
}
