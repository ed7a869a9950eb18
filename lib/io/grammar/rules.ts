// A grammar in XGrammar's EBNF, as it is being written. Its character classes match bytes, and its literals UTF-8.

/** The schema cannot be enforced. The message says why. */
export class Refusal extends Error {}

const maxRules = 20_000;
const maxCharacters = 1 << 22;

export const empty = '""';

const escaped = (code: number): string => `\\u${code.toString(16).padStart(4, '0')}`;

export function literal(text: string): string {
  return `"${text.replace(/[^ !#-[\]-~\x80-\uffff]/g, (character) => escaped(character.charCodeAt(0)))}"`;
}

export type Range = readonly [first: number, last: number];

export function byteClass(ranges: readonly Range[]): string {
  // XGrammar would take a class of one byte for a character, and spell it in UTF-8.
  const listed =
    ranges.length === 1 && ranges[0][0] === ranges[0][1] && ranges[0][0] > 0x7f ? [ranges[0], ranges[0]] : ranges;
  return `[${listed.map(([first, last]) => `${escaped(first)}-${escaped(last)}`).join('')}]`;
}

export class Rules {
  private readonly lines: string[] = [];
  private readonly names = new Map<string, string>();
  private count = 0;
  private characters = 0;

  /** A name for an expression. Equal ones share it. */
  add(expression: string): string {
    if (/^r\d+$/.test(expression)) return expression;
    return this.once(`=${expression}`, () => expression);
  }

  /** The rule for a key. `write` runs only the first time, and what it writes may refer to the rule itself. */
  once(key: string, write: (name: string) => string): string {
    let name = this.names.get(key);
    if (name !== undefined) return name;
    this.names.set(key, (name = `r${this.count++}`));
    this.characters += key.length;
    if (this.count > maxRules || this.characters > maxCharacters)
      throw new Refusal(`the schema is too complex: its grammar is over the limit of ${maxRules} rules or 4 MB`);
    const line = `${name} ::= ${write(name)}`;
    this.characters += line.length;
    this.lines.push(line);
    return name;
  }

  /** A rule that may refer to itself. */
  loop(write: (name: string) => string): string {
    return this.once(`#${this.count}`, write);
  }

  print(root: string): string {
    return [`root ::= ${root}`, ...this.lines].join('\n');
  }
}
