// Cuts a template into tokens, with `trim_blocks` and `lstrip_blocks` on, as transformers sets them.
import { space, Str } from './str.js';

export interface Token {
  /** Tags' delimiters are symbols, and a string's text has its escapes resolved. */
  readonly kind: 'data' | 'name' | 'string' | 'integer' | 'float' | 'symbol' | 'end';
  readonly text: string;
  readonly offset: number;
}

const blank = `[${space}]*`;
const blockEnd = String.raw`(?:\+%\}|-%\}${blank}|%\}\n?)`;
const digits = String.raw`\d+(?:_\d+)*`;

const patterns = {
  tagStart: /(\{[{%#])([-+]?)/g,
  rawStart: new RegExp(String.raw`${blank}raw${blank}(?:-%\}${blank}|%\})`, 'y'),
  rawEnd: new RegExp(String.raw`\{%([-+]?)${blank}endraw${blank}${blockEnd}`, 'g'),
  commentEnd: new RegExp(String.raw`\+#\}|-#\}${blank}|#\}\n?`, 'g'),
  blockEnd: new RegExp(blockEnd, 'y'),
  outputEnd: new RegExp(String.raw`-\}\}${blank}|\}\}`, 'y'),
  blank: new RegExp(blank, 'y'),
};

const words = [
  ['float', new RegExp(String.raw`(?<!\.)${digits}(?:(?:\.${digits})?e[-+]?${digits}|\.${digits})`, 'iy')],
  ['integer', /0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*/iy],
  ['name', /[\p{XID_Start}_]\p{XID_Continue}*/uy],
  ['string', /'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"/sy],
  ['symbol', /\/\/|\*\*|[=!<>]=|[-+/*%~[\](){}<>=.:|,]/y],
] as const;

const escapes = new Map(Object.entries({ a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v', '\n': '' }));

function unquote(literal: string): string {
  const escape = /\\(?:(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})|([0-7]{1,3})|(.))/gs;
  return literal.slice(1, -1).replace(escape, (whole, hex?: string, octal?: string, letter: string = '') => {
    if (hex !== undefined) return String.fromCodePoint(parseInt(hex.slice(1), 16));
    if (octal !== undefined) return String.fromCodePoint(parseInt(octal, 8));
    if ('xuUN'.includes(letter)) throw new SyntaxError(`the escape ${whole} in ${literal} cannot be read`);
    return escapes.get(letter) ?? (`\\'"`.includes(letter) ? letter : whole);
  });
}

export class Lexer {
  readonly tokens: Token[] = [];
  private readonly source: string;
  private offset = 0;

  constructor(source: string) {
    this.source = source.replace(/\r\n?/g, '\n').replace(/\n$/, '');
    while (this.offset < this.source.length) this.readThroughTag();
    this.add('end', 'the end');
  }

  error(problem: string, offset = this.offset): SyntaxError {
    return new SyntaxError(`line ${this.source.slice(0, offset).split('\n').length}: ${problem}`);
  }

  private add(kind: Token['kind'], text: string): void {
    this.tokens.push({ kind, text, offset: this.offset });
  }

  /** Moves past the match, if there is one. */
  private take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.offset;
    const match = pattern.exec(this.source);
    if (match !== null) this.offset = pattern.lastIndex;
    return match;
  }

  /** The text before a tag. A `-` takes all white space from its end, and a block the indentation of its line. */
  private addData(start: number, end: number, sign: string): void {
    let data = Str.of(this.source.slice(start, end));
    const stripped = data.strip('right');
    const lineStart = data.text.lastIndexOf('\n') + 1;
    const startsLine = lineStart > 0 || start === 0 || this.source[start - 1] === '\n';
    if (sign === '-') data = stripped;
    else if (sign === '' && startsLine && stripped.text.length <= lineStart) data = data.slice(0, lineStart);
    if (data.text !== '') this.add('data', data.text);
  }

  private readThroughTag(): void {
    const start = this.offset;
    const tag = this.take(patterns.tagStart);
    if (tag === null) return this.addData(start, (this.offset = this.source.length), '+');
    const [, opening, sign] = tag;
    this.addData(start, tag.index, opening === '{{' ? sign || '+' : sign);
    if (opening === '{#') {
      if (!this.take(patterns.commentEnd)) throw this.error('a comment is not closed');
    } else if (opening === '{%' && this.take(patterns.rawStart)) {
      const rawStart = this.offset;
      const end = this.take(patterns.rawEnd);
      if (end === null) throw this.error('a raw block is not closed');
      this.addData(rawStart, end.index, end[1]);
    } else {
      this.add('symbol', opening);
      this.readWords(opening === '{{' ? patterns.outputEnd : patterns.blockEnd);
      this.add('symbol', opening === '{{' ? '}}' : '%}');
    }
  }

  private readWords(end: RegExp): void {
    // The braces that close a dict do not close the tag.
    let openDicts = 0;
    for (this.take(patterns.blank); openDicts > 0 || !this.take(end); this.take(patterns.blank)) {
      const start = this.offset;
      const [kind] = words.find(([, pattern]) => this.take(pattern)) ?? [];
      if (kind === undefined) throw this.error(`unexpected ${this.source[start] ?? 'end'} in a tag`);
      const text = this.source.slice(start, this.offset);
      openDicts += Number(text === '{') - Number(text === '}');
      this.add(kind, kind === 'string' ? unquote(text) : text);
    }
  }
}
