// The methods of Python's `str`.
import { pad } from './formatting.js';
import { slice } from './operators.js';
import { escapeHtml } from './printing.js';
import { space, Str } from './str.js';
import { asInt, asStr, isTrue, itemsOf, list, Sequence, takes, tuple } from './values.js';
import type { Builtin, Value } from './values.js';

type Method = Builtin<Str>;

const word = new RegExp(`[^${space}]+`, 'g');
const lineBreak = new RegExp(String.raw`\r\n|[\n-\r\x1c-\x1e\x85\u2028\u2029]`, 'g');

function strip(sides: 'left' | 'right' | 'both'): Method {
  return takes(['chars'], (self, chars = null) => self.strip(sides, chars === null ? undefined : asStr(chars).text));
}

/** Into at most `cuts + 1` parts, where a negative number is no limit. */
function splitAt(self: Str, separator: string, cuts: number, fromRight: boolean): Str[] {
  if (separator === '') throw new RangeError('a separator cannot be empty');
  const parts: Str[] = [];
  let rest = self;
  while (parts.length !== cuts) {
    const at = fromRight ? rest.text.lastIndexOf(separator) : rest.text.indexOf(separator);
    if (at < 0) break;
    const [before, after] = [rest.slice(0, at), rest.slice(at + separator.length)];
    parts.push(fromRight ? after : before);
    rest = fromRight ? before : after;
  }
  parts.push(rest);
  return fromRight ? parts.reverse() : parts;
}

function splitWords(self: Str, cuts: number, fromRight: boolean): Str[] {
  const spans = Array.from(self.text.matchAll(word), ({ 0: text, index }) => [index, index + text.length]);
  const words = spans.map(([start, end]) => self.slice(start, end));
  if (cuts < 0 || cuts >= words.length) return words;
  if (!fromRight) return [...words.slice(0, cuts), self.slice(spans[cuts][0])];
  return [self.slice(0, spans[words.length - cuts - 1][1]), ...words.slice(words.length - cuts)];
}

function split(fromRight: boolean): Method {
  return takes(['sep', 'maxsplit'], (self, separator = null, cuts = -1n) =>
    list(
      separator === null
        ? splitWords(self, asInt(cuts), fromRight)
        : splitAt(self, asStr(separator).text, asInt(cuts), fromRight),
    ),
  );
}

export function splitLines(self: Str, keepEnds = false): Str[] {
  let start = 0;
  const lines = Array.from(self.text.matchAll(lineBreak), ({ 0: ending, index }) => {
    const line = self.slice(start, keepEnds ? index + ending.length : index);
    start = index + ending.length;
    return line;
  });
  return start < self.text.length ? [...lines, self.slice(start)] : lines;
}

function partition(fromRight: boolean): Method {
  return takes(['sep'], (self, separator) => {
    const parts = splitAt(self, asStr(separator).text, 1, fromRight);
    const empty = Str.of('');
    if (parts.length === 1) return tuple(fromRight ? [empty, empty, self] : [self, empty, empty]);
    return tuple([parts[0], self.slice(parts[0].text.length, self.text.length - parts[1].text.length), parts[1]]);
  });
}

/** What `Markup` takes in, it escapes. */
const inserted = (self: Str, value: Value | undefined): Str =>
  self.isMarkup ? escapeHtml(asStr(value)) : asStr(value);

export function replace(self: Str, old: string, replacement: Str, count: number): Str {
  if (old !== '') return Str.join(splitAt(self, old, count, false), replacement);
  let left = count < 0 ? Infinity : count;
  return self.replace(/(?:)/gu, (found) => (left-- > 0 ? replacement : found));
}

/** A method that looks in the part from `start` to `end`, which comes after `skipped` characters. */
function searching(search: (part: Str, sought: Value | undefined, skipped: number) => Value): Method {
  return takes(['sub', 'start', 'end'], (self, sought, start = null, end = null) => {
    const part = start === null && end === null ? self : asStr(slice(self, [start, end]));
    return search(part, sought, start === null ? 0 : asStr(slice(self, [null, start])).length);
  });
}

function find(method: 'indexOf' | 'lastIndexOf', mustFind: boolean): Method {
  return searching((part, sought, skipped) => {
    const at = part.text[method](asStr(sought).text);
    if (at < 0 && mustFind) throw new RangeError('the substring is not found');
    return BigInt(at < 0 ? at : skipped + part.slice(0, at).length);
  });
}

function hasAffix(method: 'startsWith' | 'endsWith'): Method {
  return searching(({ text }, sought) => {
    const choices = sought instanceof Sequence && sought.type === 'tuple' ? sought.items : [sought];
    return choices.some((choice) => text[method](asStr(choice).text));
  });
}

function capitalize({ text }: Str): string {
  const [first = ''] = text;
  // Some letters have two capitals, of which one stays.
  const [capital = '', ...more] = first.toUpperCase();
  return capital + (more.join('') + text.slice(first.length)).toLowerCase();
}

function justify(align: '<' | '>' | '^'): Method {
  return takes(['width', 'fillchar'], (self, width, fill = Str.of(' ')) => {
    // To an odd width, `center` puts the odd character on the left.
    const isUneven = align === '^' && asInt(width) % 2 === 1 && self.length % 2 === 0 && self.length < asInt(width);
    return pad(isUneven ? Str.join([asStr(fill), self]) : self, align, asInt(width), asStr(fill));
  });
}

const matches = (pattern: RegExp): Method => takes([], ({ text }) => pattern.test(text));

export const stringMethods: Readonly<Record<string, Method>> = {
  strip: strip('both'),
  lstrip: strip('left'),
  rstrip: strip('right'),
  split: split(false),
  rsplit: split(true),
  splitlines: takes(['keepends'], (self, keepEnds) => list(splitLines(self, isTrue(keepEnds)))),
  partition: partition(false),
  rpartition: partition(true),
  join: takes(['iterable'], (self, parts) => {
    const texts = itemsOf(parts).map((part) => inserted(self, part));
    return Str.join(texts, self).asMarkup(self.isMarkup);
  }),
  replace: takes(['old', 'new', 'count'], (self, old, replacement, count = -1n) =>
    replace(self, asStr(old).text, inserted(self, replacement), asInt(count)).asMarkup(self.isMarkup),
  ),
  removeprefix: takes(['prefix'], (self, prefix) => {
    const { text } = asStr(prefix);
    return self.text.startsWith(text) ? self.slice(text.length) : self;
  }),
  removesuffix: takes(['suffix'], (self, suffix) => {
    const { text } = asStr(suffix);
    return self.text.endsWith(text) ? self.slice(0, self.text.length - text.length) : self;
  }),

  startswith: hasAffix('startsWith'),
  endswith: hasAffix('endsWith'),
  find: find('indexOf', false),
  rfind: find('lastIndexOf', false),
  index: find('indexOf', true),
  rindex: find('lastIndexOf', true),
  count: searching((part, sought) => {
    const { text } = asStr(sought);
    return BigInt(text === '' ? part.length + 1 : part.text.split(text).length - 1);
  }),

  upper: takes([], (self) => self.derive(self.text.toUpperCase())),
  lower: takes([], (self) => self.derive(self.text.toLowerCase())),
  capitalize: takes([], (self) => self.derive(capitalize(self))),
  title: takes([], (self) => self.replace(/\p{Cased}+/gu, capitalize)),
  swapcase: takes([], (self) =>
    self.replace(/(\p{Upper}+)|\p{Lower}+/gu, ({ text }, [, upper]) =>
      upper ? text.toLowerCase() : text.toUpperCase(),
    ),
  ),

  ljust: justify('<'),
  rjust: justify('>'),
  center: justify('^'),
  zfill: takes(['width'], (self, width) => {
    const signs = /^[-+]/.test(self.text) ? 1 : 0;
    return Str.join([self.slice(0, signs), pad(self.slice(signs), '>', asInt(width) - signs, Str.of('0'))]);
  }),

  isspace: matches(new RegExp(`^[${space}]+$`)),
  isalpha: matches(/^\p{L}+$/u),
  isalnum: matches(/^[\p{L}\p{N}]+$/u),
  isdecimal: matches(/^\p{Nd}+$/u),
  isdigit: matches(/^[\p{Nd}²³¹⁰⁴-⁹₀-₉①-⑨]+$/u),
  isnumeric: matches(/^\p{N}+$/u),
  isascii: matches(/^\p{ASCII}*$/u),
  islower: matches(/^(?=.*\p{Lower})[^\p{Upper}\p{Lt}]*$/su),
  isupper: matches(/^(?=.*\p{Upper})[^\p{Lower}\p{Lt}]*$/su),
};
