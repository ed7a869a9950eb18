// Python's `str`, where each character remembers whether the template wrote it or a message did.

export type Range = readonly [start: number, end: number];

/** What `str.isspace` accepts, for a character class. JavaScript's `\s` differs. */
export const space = String.raw`\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000`;
const oneSpace = new RegExp(`[${space}]`);

const maxLength = 1 << 25;
const [fromTemplate, fromMessage] = ['t', 'm'];

export class Str {
  private constructor(
    readonly text: string,
    /** A letter for each code unit of `text`, so that it is cut and joined as the text is. */
    private readonly origins: string,
    /** Jinja's `Markup`, which escapes what is added to it. */
    readonly isMarkup = false,
  ) {
    if (text.length > maxLength) throw new RangeError(`a text is over the limit of ${maxLength} characters`);
  }

  static of(text: string): Str {
    return new Str(text, fromTemplate.repeat(text.length));
  }

  static untrusted(text: string): Str {
    return new Str(text, fromMessage.repeat(text.length));
  }

  /** Plain strings count as the template's. */
  static join(parts: readonly (Str | string)[], separator: Str | string = ''): Str {
    let [text, origins] = ['', ''];
    const add = (part: Str | string): void => {
      text += typeof part === 'string' ? part : part.text;
      origins += typeof part === 'string' ? fromTemplate.repeat(part.length) : part.origins;
    };
    parts.forEach((part, index) => {
      if (index > 0) add(separator);
      add(part);
    });
    return new Str(text, origins);
  }

  /** In code units. */
  untrustedRanges(): Range[] {
    return Array.from(this.origins.matchAll(/m+/g), ({ 0: run, index }) => [index, index + run.length]);
  }

  asMarkup(isMarkup = true): Str {
    return new Str(this.text, this.origins, isMarkup);
  }

  /** In code units. */
  slice(start: number, end?: number): Str {
    return new Str(this.text.slice(start, end), this.origins.slice(start, end), this.isMarkup);
  }

  repeat(count: number): Str {
    const times = Math.max(count, 0);
    return new Str(this.text.repeat(times), this.origins.repeat(times), this.isMarkup);
  }

  /** In characters, as Python counts. */
  get length(): number {
    return this.text.replace(/[\ud800-\udbff][\udc00-\udfff]/g, '.').length;
  }

  characters(): Str[] {
    let end = 0;
    return Array.from(this.text, ({ length }) => this.slice(end, (end += length)));
  }

  /** A text made from this one. Unless it lines up with it, all of it is untrusted if any of this is. */
  derive(text: string): Str {
    const origin = this.origins.includes(fromMessage) ? fromMessage : fromTemplate;
    return new Str(text, text.length === this.text.length ? this.origins : origin.repeat(text.length), this.isMarkup);
  }

  /** Replaces each match of a global pattern. A plain string takes the origin of what it replaces. */
  replace(pattern: RegExp, replacement: (found: Str, match: RegExpExecArray) => Str | string): Str {
    const parts: Str[] = [];
    let end = 0;
    for (const match of this.text.matchAll(pattern)) {
      parts.push(this.slice(end, match.index));
      const found = this.slice(match.index, (end = match.index + match[0].length));
      const made = replacement(found, match);
      parts.push(typeof made === 'string' ? found.derive(made) : made);
    }
    return Str.join([...parts, this.slice(end)]).asMarkup(this.isMarkup);
  }

  /** Removes any of `characters`, or else white space. */
  strip(sides: 'left' | 'right' | 'both', characters?: string): Str {
    const { text } = this;
    const listed = characters === undefined ? undefined : new Set(characters);
    const goes = (character: string): boolean => listed?.has(character) ?? oneSpace.test(character);
    const widthAt = (at: number): number => ((text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1);
    let [start, end] = [0, text.length];
    while (sides !== 'right' && start < end && goes(text.slice(start, start + widthAt(start)))) start += widthAt(start);
    while (sides !== 'left' && start < end && goes(text.slice(end - widthAt(end - 2), end))) end -= widthAt(end - 2);
    return this.slice(start, end);
  }
}
