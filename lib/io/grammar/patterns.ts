// The rest of a JSON string whose value matches a regular expression.
import { getOrAdd } from '../../support/collections.js';
import { charactersOf, spellingsOf } from './characters.js';
import { literal, Refusal } from './rules.js';
import type { Range, Rules } from './rules.js';

/** An atom, or a group's alternatives, from `least` to `most` times. */
interface Term {
  readonly of: string | readonly (readonly Term[])[];
  readonly least: number;
  readonly most: number;
}

const maxRepeats = 1000;
const maxSteps = 100_000;

/** With more ways than this to write a character outside ASCII, they get a rule of their own, which is slower to match. */
const maxInlineSpellings = 16;

const atomPattern =
  /\[(?:\\.|[^\]\\])*\]|\\[pPu]\{[^}]*\}|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\x..|\\c.|\\[^bBk1-9]|[^()|^$\\]/suy;

const anything: Term = { of: '[^]', least: 0, most: Infinity };

class Parser {
  private at = 0;

  constructor(private readonly source: string) {}

  /** An end that has no anchor is `open`. */
  whole(open: readonly Term[]): Term[][] {
    const alternatives: Term[][] = [];
    do alternatives.push([...(this.take(/\^/y) ? [] : open), ...this.sequence(), ...(this.take(/\$/y) ? [] : open)]);
    while (this.take(/\|/y));
    if (this.at < this.source.length) throw this.unsupported();
    return alternatives;
  }

  private sequence(): Term[] {
    const terms: Term[] = [];
    for (let of = this.operand(); of !== undefined; of = this.operand()) {
      const [, sign, from = '1', comma, to] = this.take(/(?:([*+?])|\{(\d+)(,)?(\d+)?\})\??/y) ?? [];
      const least = sign === '*' || sign === '?' ? 0 : Number(from);
      const most = sign === '*' || sign === '+' ? Infinity : Number(comma ? (to ?? Infinity) : from);
      terms.push({ of, least, most });
    }
    return terms;
  }

  private operand(): Term['of'] | undefined {
    if (!this.take(/\((?:\?:|\?<[^=!>]+>|(?!\?))/y)) return this.take(atomPattern)?.[0];
    const alternatives = [this.sequence()];
    while (this.take(/\|/y)) alternatives.push(this.sequence());
    if (!this.take(/\)/y)) throw this.unsupported();
    return alternatives;
  }

  private take(pattern: RegExp): (string | undefined)[] | null {
    pattern.lastIndex = this.at;
    const match = pattern.exec(this.source);
    if (match !== null) this.at = pattern.lastIndex;
    return match;
  }

  private unsupported(): Refusal {
    const rest = JSON.stringify(this.source.slice(this.at, this.at + 8));
    return new Refusal(`pattern takes no lookaround, back reference, \\b or inner anchor, and has ${rest}`);
  }
}

function lengthsOf(terms: readonly Term[]): Range {
  let [shortest, longest] = [0, 0];
  for (const { of, least, most } of terms) {
    const lengths = typeof of === 'string' ? [[1, 1]] : of.map(lengthsOf);
    shortest += least * Math.min(...lengths.map(([first]) => first));
    longest += most * Math.max(...lengths.map(([, last]) => last)) || 0;
  }
  return [shortest, longest];
}

/** Where one atom's count alone decides the length, as in `^#[a-z]+$`, that count can take the limits. */
function withinLengths(terms: readonly Term[], [least, most]: Range): readonly Term[] {
  const [shortest, longest] = lengthsOf(terms);
  if (shortest >= least && longest <= most) return terms;
  const varying = terms.filter((term) => lengthsOf([term])[0] !== lengthsOf([term])[1]);
  const [term] = varying;
  if (varying.length !== 1 || typeof term.of !== 'string' || shortest > most || longest < least)
    throw new Refusal('minLength and maxLength cannot be enforced beside this pattern or format');
  const others = shortest - term.least;
  const counts = { least: Math.max(term.least, least - others), most: Math.min(term.most, most - others) };
  return terms.map((each) => (each === term ? { ...term, ...counts } : each));
}

/** Each rule ends in the one that follows it, so that XGrammar can judge nearly all tokens ahead of time. */
export class PatternWriter {
  private readonly spellings = new Map<string, string[]>();
  private steps = 0;

  constructor(private readonly rules: Rules) {}

  /** From after the opening quote to the closing one. */
  write(source: string, lengths: Range): string {
    try {
      new RegExp(source, 'u');
    } catch (cause) {
      throw new Refusal('pattern is not a regular expression that JavaScript takes with the flag u', { cause });
    }
    const isBounded = lengths[0] > 0 || lengths[1] < Infinity;
    const alternatives = new Parser(source).whole(isBounded ? [] : [anything]);
    const end = literal('"');
    return this.rules.add(alternatives.map((terms) => this.sequence(withinLengths(terms, lengths), end)).join(' | '));
  }

  private sequence(terms: readonly Term[], next: string): string {
    return terms.reduceRight((after, term) => this.repeat(term, after), next);
  }

  private repeat({ of, least, most }: Term, next: string): string {
    const { rules } = this;
    if (least > maxRepeats || (most > maxRepeats && most < Infinity))
      throw new Refusal(`pattern repeats something more often than the limit of ${maxRepeats}`);
    let rest = most === Infinity ? rules.loop((self) => `${next} | ${this.single(of, self)}`) : next;
    for (let count = least; count < most && most < Infinity; count++)
      rest = rules.add(`${next} | ${this.single(of, rest)}`);
    for (let count = 0; count < least; count++) rest = rules.add(this.single(of, rest));
    return rest;
  }

  private single(of: Term['of'], next: string): string {
    if (++this.steps > maxSteps) throw new Refusal('the patterns are too complex');
    if (typeof of !== 'string') return of.map((terms) => this.sequence(terms, next)).join(' | ');
    const spellings = getOrAdd(this.spellings, of, () => {
      const { ascii, wide } = spellingsOf(charactersOf(of));
      return [...ascii, ...(wide.length > maxInlineSpellings ? [this.rules.add(wide.join(' | '))] : wide)];
    });
    if (spellings.length === 0) throw new Refusal(`pattern has ${of}, which matches no character that can be written`);
    return spellings.map((spelling) => `${spelling} ${next}`).join(' | ');
  }
}
