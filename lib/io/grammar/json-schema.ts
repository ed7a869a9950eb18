// From a JSON Schema to a grammar whose every text is valid. It need not have every valid text: keys come in the
// schema's order, and white space is at most one space after a comma or a colon.
//
// XGrammar has such a converter, but its grammars let through a raw tab in a string with a maxLength, a quote for a
// pattern's dot, an object without a required key that has no schema, and a second value for a key.
import { describeValue } from '../../support/describe.js';
import { anyCharacter, spellingsOf } from './characters.js';
import { formatPatterns } from './formats.js';
import { intersect, propertyOf, SchemaReader, typesToWrite, valuesOf } from './keywords.js';
import type { Keywords, Type } from './keywords.js';
import { nextAbove, numberBetween } from './numbers.js';
import { PatternWriter } from './patterns.js';
import { lengthMark } from './protocol.js';
import { empty, literal, Refusal } from './rules.js';
import type { Range, Rules } from './rules.js';

const [quote, comma, colon] = [literal('"'), '"," " "?', '":" " "?'];

const maxCount = 10_000;

/** OpenAPI's formats for numbers, with the largest that each holds. */
const numberFormats = new Map([
  ['int32', 2 ** 31 - 1],
  ['int64', Infinity],
  ['float', Infinity],
  ['double', Infinity],
]);

/** A refusal that says where in the schema it arose. */
class PlacedRefusal extends Refusal {}

function checkRange(name: string, least: number, most: number): void {
  if (least > most) throw new Refusal(`no value fits min${name} and max${name}`);
  if (least > maxCount) throw new Refusal(`min${name} is over the limit of ${maxCount}`);
}

/** Items with commas between them. `after` is whether one has come before. */
function listOf(item: string, least: number, most: number, after = false): string {
  if (most === 0) return empty;
  if (after) return `(${comma} ${item}){${least},${most === Infinity ? '' : Math.min(most, maxCount)}}`;
  const some = `${item} ${listOf(item, Math.max(least - 1, 0), most - 1, true)}`;
  return least === 0 ? `(${some})?` : some;
}

export class SchemaWriter {
  private readonly reader: SchemaReader;
  private readonly patterns: PatternWriter;

  /** `lengths` collects the bounds of strings, which the matcher counts. A rule for each length would be slow to compile. */
  constructor(
    private readonly rules: Rules,
    private readonly lengths: Range[],
    private readonly name: string,
    private readonly root: unknown,
  ) {
    this.reader = new SchemaReader(root);
    this.patterns = new PatternWriter(rules);
  }

  write(within: Keywords = {}): string {
    return this.value(this.root, '#', within);
  }

  private value(schema: unknown, path: string, within: Keywords = {}): string {
    try {
      const keywords = intersect(within, this.reader.read(schema));
      return this.rules.once(`${this.name} ${JSON.stringify(keywords)}`, () => this.ways(keywords, path).join(' | '));
    } catch (error) {
      if (!(error instanceof Refusal) || error instanceof PlacedRefusal) throw error;
      throw new PlacedRefusal(`${this.name} at ${path.slice(0, 200)}: ${error.message}`);
    }
  }

  private ways(keywords: Keywords, path: string): string[] {
    const ways = this.alternatives(keywords, path) ?? this.constants(keywords) ?? this.typed(keywords, path);
    if (ways.length === 0) throw new Refusal('no value fits');
    return ways;
  }

  private alternatives(keywords: Keywords, path: string): string[] | undefined {
    const name = keywords.anyOf === undefined ? 'oneOf' : 'anyOf';
    const { [name]: listed, ...rest } = keywords;
    if (listed === undefined) return undefined;
    const ways = listed.flatMap((schema, at) =>
      intersect(rest, this.reader.read(schema)).type?.length === 0
        ? []
        : this.value(schema, `${path}/${name}/${at}`, rest),
    );
    const rivals = name === 'oneOf' ? listed.map((schema) => intersect(rest, this.reader.read(schema))) : [];
    if (rivals.every((one, at) => rivals.slice(0, at).every((other) => this.reader.areDisjoint(one, other))))
      return ways;
    throw new Refusal('oneOf needs schemas that differ in type, or in the const of a required key. Use anyOf');
  }

  private constants(keywords: Keywords): string[] | undefined {
    if (keywords.enum === undefined) return undefined;
    const other = Object.keys(keywords).find((name) => name !== 'enum' && name !== 'type');
    if (other !== undefined) throw new Refusal(`${other} is not supported beside enum or const`);
    return valuesOf(keywords).map((value) => literal(JSON.stringify(value)));
  }

  private typed(keywords: Keywords, path: string): string[] {
    const writers: Record<Type, () => string> = {
      null: () => '"null"',
      boolean: () => '"true" | "false"',
      integer: () => this.number(keywords, true),
      number: () => this.number(keywords, false),
      string: () => this.string(keywords),
      array: () => this.array(keywords, path),
      object: () => this.object(keywords, path),
    };
    const { format } = keywords;
    if (format !== undefined && !formatPatterns.has(format) && !numberFormats.has(format))
      throw new Refusal(
        `the format ${describeValue(format)} is not supported, only ${[...formatPatterns.keys()].join(', ')}`,
      );
    return typesToWrite(keywords).map((type) => writers[type]());
  }

  private number(keywords: Keywords, isInteger: boolean): string {
    const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum, format = '' } = keywords;
    const largest = numberFormats.get(format) ?? Infinity;
    const least = Math.max(minimum, -largest, exclusiveMinimum === undefined ? -Infinity : nextAbove(exclusiveMinimum));
    const most = Math.min(maximum, largest, exclusiveMaximum === undefined ? Infinity : -nextAbove(-exclusiveMaximum));
    return numberBetween(this.rules, least, most, isInteger || format.startsWith('int'));
  }

  private string({ format = '', pattern, minLength = 0, maxLength = Infinity }: Keywords): string {
    checkRange('Length', minLength, maxLength);
    if (pattern !== undefined && formatPatterns.has(format))
      throw new Refusal('give a string a pattern or a format, not both');
    const source = pattern ?? formatPatterns.get(format);
    if (source !== undefined) return `${quote} ${this.patterns.write(source, [minLength, maxLength])}`;
    if (minLength === 0 && maxLength === Infinity)
      return `${quote} ${this.text(['"\\\\/"', '"\\\\u" [0-9a-fA-F]{4}'])}`;
    const known = this.lengths.findIndex(([least, most]) => least === minLength && most === maxLength);
    const index = known >= 0 ? known : this.lengths.push([minLength, maxLength]) - 1;
    return `${quote} ${literal(lengthMark(index))} ${this.text([])}`;
  }

  /** Any characters, and the closing quote. */
  private text(moreEscapes: readonly string[]): string {
    return this.rules.once(`text ${moreEscapes.length}`, (self) => {
      const { ascii, wide } = spellingsOf(anyCharacter);
      return [quote, ...[...ascii, ...wide, ...moreEscapes].map((spelling) => `${spelling} ${self}`)].join(' | ');
    });
  }

  private array({ prefixItems = [], items = true, minItems = 0, maxItems = Infinity }: Keywords, path: string): string {
    const most = Math.min(maxItems, items === false ? prefixItems.length : Infinity);
    checkRange('Items', minItems, most);
    const first = prefixItems.slice(0, most).map((schema, at) => this.value(schema, `${path}/prefixItems/${at}`));
    const item = most > first.length ? this.value(items, `${path}/items`) : empty;
    const rest = listOf(item, Math.max(minItems - first.length, 0), most - first.length, first.length > 0);
    const all = first.reduceRight(
      (after, value, at) =>
        this.rules.add(`${at < minItems ? '' : `${empty} | `}${at > 0 ? comma : ''} ${value} ${after}`),
      rest,
    );
    return `"[" ${all} "]"`;
  }

  /** It has only the keys that the schema names, unless that names none. */
  private object(keywords: Keywords, path: string): string {
    const { properties, required = [], additionalProperties, minProperties = 0, maxProperties = Infinity } = keywords;
    const keys = [...new Set([...Object.keys(properties ?? {}), ...required])].filter(
      (key) => required.includes(key) || propertyOf(keywords, key) !== false,
    );
    if (keys.length === 0 && (additionalProperties ?? properties === undefined) !== false)
      return this.map(keywords, path);
    if (keywords.propertyNames !== undefined)
      throw new Refusal('propertyNames is not supported beside named properties');
    if (minProperties > new Set(required).size || maxProperties < keys.length)
      throw new Refusal('minProperties and maxProperties are not supported beside named properties');
    // What may come from each key on: as the first member, and after another.
    let [first, later] = [empty, empty];
    for (const key of keys.toReversed()) {
      const value = this.value(propertyOf(keywords, key), `${path}/properties/${key}`);
      const member = `${literal(JSON.stringify(key))} ${colon} ${value} ${later}`;
      const orElse = (rest: string): string => (required.includes(key) ? '' : ` | ${rest}`);
      [first, later] = [this.rules.add(member + orElse(first)), this.rules.add(`${comma} ${member}${orElse(later)}`)];
    }
    return `"{" ${first} "}"`;
  }

  private map(keywords: Keywords, path: string): string {
    const { propertyNames = true, additionalProperties = true, minProperties = 0, maxProperties = Infinity } = keywords;
    checkRange('Properties', minProperties, maxProperties);
    // A grammar cannot keep keys from coming twice, nor from being one that is ruled out.
    if (minProperties > 1) throw new Refusal('a minProperties above 1 is not supported');
    if (Object.keys(keywords.properties ?? {}).length > 0)
      throw new Refusal('a property that is false is not supported here');
    const key = this.value(propertyNames, `${path}/propertyNames`, { type: ['string'] });
    const value = this.value(additionalProperties, `${path}/additionalProperties`);
    return `"{" ${listOf(this.rules.add(`${key} ${colon} ${value}`), minProperties, maxProperties)} "}"`;
  }
}
