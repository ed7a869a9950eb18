// Follows one answer through its grammar, and counts the characters of the strings that have bounds.
import type { GrammarMatcher } from '@mlc-ai/web-xgrammar';
import type { AnswerGrammar } from './answer.js';
import { lengthMark } from './protocol.js';
import { Refusal } from './rules.js';
import { bytesOf } from './vocabulary.js';

/** What some bytes add to a string, up to its closing quote. */
interface Addition {
  readonly characters: number;
  readonly closes: boolean;
  readonly endsInEscape: boolean;
}

/** A character counts at its first byte, and an escape at its backslash. */
function additionOf(bytes: string, isInEscape: boolean): Addition {
  let [characters, endsInEscape] = [0, isInEscape];
  for (const byte of bytes) {
    if (!endsInEscape && byte === '"') return { characters, closes: true, endsInEscape };
    if (!endsInEscape && (byte < '\x80' || byte > '\xbf')) characters++;
    endsInEscape = !endsInEscape && byte === '\\';
  }
  return { characters, closes: false, endsInEscape };
}

export class Tokens {
  private readonly tables: (Int32Array | undefined)[] = [];

  constructor(readonly bytes: readonly string[]) {}

  /** For each token, twice the characters that it adds to a string, and one more if it closes the string. */
  additions(isInEscape: boolean): Int32Array {
    return (this.tables[Number(isInEscape)] ??= Int32Array.from(this.bytes, (bytes) => {
      const { characters, closes } = additionOf(bytes, isInEscape);
      return 2 * characters + Number(closes);
    }));
  }
}

export class Matcher {
  /** How many more characters the open string must have and may have, if it has bounds. */
  private string: { needs: number; room: number; isInEscape: boolean } | undefined;
  /** Before the trigger, any text goes, and so would a mark. */
  private trigger: string | undefined;
  private recent = '';

  constructor(
    private readonly inner: GrammarMatcher,
    private readonly grammar: AnswerGrammar,
    private readonly tokens: Tokens,
  ) {
    this.trigger = grammar.trigger && bytesOf(grammar.trigger);
  }

  acceptBegun(text: string): void {
    for (const part of text.split(/(?<=")/)) {
      const fits = !/\p{Cc}/u.test(part) && this.inner._acceptString(part) && this.advance(bytesOf(part));
      if (!fits) throw new Refusal('the begun message is not the start of a value that the schema would give');
    }
  }

  accept(token: number): void {
    if (this.inner.acceptToken(token) && this.advance(this.tokens.bytes[token])) return;
    throw new Refusal('the settings force a token that the schema rules out');
  }

  async mask(): Promise<Int32Array> {
    const mask = await this.inner.getNextTokenBitmask();
    if (this.string === undefined) return mask;
    const { needs, room, isInEscape } = this.string;
    const additions = this.tokens.additions(isInEscape);
    for (let id = 0; id < additions.length; id++) {
      const characters = additions[id] >> 1;
      if (characters > room || (additions[id] & 1 && characters < needs)) mask[id >> 5] &= ~(1 << id);
    }
    return mask;
  }

  dispose(): void {
    this.inner.dispose();
  }

  /** Returns whether the bytes keep to the bounds. */
  private advance(bytes: string): boolean {
    const { string, trigger } = this;
    if (trigger !== undefined) {
      this.recent = this.recent.slice(-trigger.length) + bytes;
      if (!this.recent.includes(trigger)) return true;
      this.trigger = undefined;
    }
    if (string !== undefined) {
      const { characters, closes, endsInEscape } = additionOf(bytes, string.isInEscape);
      const [needs, room] = [string.needs - characters, string.room - characters];
      if (room < 0 || (closes && needs > 0)) return false;
      this.string = closes ? undefined : { needs, room, isInEscape: endsInEscape };
    }
    if (this.string === undefined && bytes.endsWith('"')) {
      const bounds = this.grammar.lengths.find((_, index) => this.inner._acceptString(lengthMark(index)));
      this.string = bounds && { needs: bounds[0], room: bounds[1], isInEscape: false };
    }
    return true;
  }
}
