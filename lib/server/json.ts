// JSON in and out, without a long hold of the event loop.
import { ApiError } from './errors.js';

const [quote, backslash, comma, bracket, brace] = Buffer.from('"\\,[{');

/** Parsing takes memory and time for each value, however few its bytes, as `{}` shows. A number takes the least. */
const maxValues = 400_000;
const maxObjects = 65_536;

/** Counts a text's values as its bytes arrive, and refuses too many before they are parsed. */
export class ValueCounter {
  private values = 0;
  private objects = 0;
  private inString = false;
  private inEscape = false;

  /** About what the values take beside their text, once they are parsed. */
  get bytes(): number {
    return 8 * this.values + 48 * this.objects;
  }

  push(bytes: Uint8Array): void {
    let { values, objects, inString, inEscape } = this;
    for (let at = 0; at < bytes.length; at++) {
      const byte = bytes[at];
      if (inEscape) inEscape = false;
      else if (byte === backslash) inEscape = true;
      else if (byte === quote) objects += Number((inString = !inString));
      else if (inString) continue;
      else if (byte === comma) values++;
      else if (byte === bracket || byte === brace) objects++;
    }
    Object.assign(this, { values, objects, inString, inEscape });
    if (values <= maxValues && objects <= maxObjects) return;
    throw new ApiError(
      400,
      `The body has over ${maxValues} JSON values, or ${maxObjects} strings, arrays and objects.`,
    );
  }
}

/** An array of an answer that may be long. Each item is formatted only when its turn comes. */
export class Rows<Item> {
  constructor(
    private readonly items: readonly Item[],
    private readonly format: (item: Item, index: number) => unknown,
  ) {}

  *pieces(): Generator<string> {
    yield '[';
    for (const [index, item] of this.items.entries())
      yield (index === 0 ? '' : ',') + JSON.stringify(this.format(item, index));
    yield ']';
  }

  toJSON(): unknown[] {
    return this.items.map(this.format);
  }
}

export function* jsonPieces(value: unknown): Generator<string> {
  if (value instanceof Rows) return yield* value.pieces();
  if (typeof value !== 'object' || value === null) return yield JSON.stringify(value);
  const isArray = Array.isArray(value);
  yield isArray ? '[' : '{';
  let separator = '';
  for (const [key, field] of Object.entries(value)) {
    if (field === undefined) continue;
    yield isArray ? separator : `${separator}${JSON.stringify(key)}:`;
    yield* jsonPieces(field);
    separator = ',';
  }
  yield isArray ? ']' : '}';
}
