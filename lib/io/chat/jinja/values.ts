// The Python values that a template computes with. None gives a way to JavaScript's objects.
import { Str } from './str.js';

/** A bigint is an `int`, and a number a `float`. */
export type Value = null | boolean | bigint | number | Str | Sequence | Dict | Instance | Undefined;

export interface Arguments {
  readonly positional: readonly Value[];
  readonly keywords: Dict;
}

/** What a name or an item that is not there gives. It prints as nothing, and most other uses of it fail. */
export class Undefined {
  constructor(readonly problem: string) {}
}

export const maxItems = 1 << 20;

export class Sequence {
  constructor(
    readonly type: 'list' | 'tuple' | 'range' | 'dict_keys' | 'dict_values' | 'dict_items' | 'generator',
    /** Only a generator's change, as they are used up. */
    public items: readonly Value[],
  ) {
    if (items.length > maxItems) throw new RangeError(`a ${type} is over the limit of ${maxItems} items`);
  }

  get hasIndices(): boolean {
    return this.type === 'list' || this.type === 'tuple' || this.type === 'range';
  }
}

export const list = (items: readonly Value[]): Sequence => new Sequence('list', items);
export const tuple = (items: readonly Value[]): Sequence => new Sequence('tuple', items);
export const generator = (items: readonly Value[]): Sequence => new Sequence('generator', items);

/** The same for keys that are equal. */
function hashOf(key: Value): string {
  if (key instanceof Str) return `'${key.text}`;
  if (isNumber(key)) return String(typeof key === 'boolean' ? Number(key) : key);
  if (key === null || key instanceof Undefined) return typeOf(key);
  if (key instanceof Sequence && key.type === 'tuple') return JSON.stringify(key.items.map(hashOf));
  throw new TypeError(`a ${typeOf(key)} cannot be a key`);
}

export class Dict {
  private readonly byHash = new Map<string, readonly [key: Value, value: Value]>();

  constructor(entries: Iterable<readonly [Value, Value]> = []) {
    for (const [key, value] of entries) this.set(key, value);
  }

  get size(): number {
    return this.byHash.size;
  }

  entries(): (readonly [key: Value, value: Value])[] {
    return [...this.byHash.values()];
  }

  get(key: Value | string): Value | undefined {
    return this.byHash.get(typeof key === 'string' ? `'${key}` : hashOf(key))?.[1];
  }

  set(key: Value, value: Value): void {
    const hash = hashOf(key);
    this.byHash.set(hash, [this.byHash.get(hash)?.[0] ?? key, value]);
  }
}

/** Any other object, such as a function, a macro or `loop`. */
export class Instance {
  constructor(
    readonly type: string,
    readonly attribute: (name: string) => Value | undefined,
    readonly call?: (args: Arguments) => Value,
  ) {}
}

/** The one object that a template can change. */
export class Namespace extends Instance {
  constructor(readonly fields: Dict) {
    super('Namespace', (name) => fields.get(name));
  }
}

export function callable(call: (args: Arguments) => Value): Instance {
  return new Instance('function', () => undefined, call);
}

export function isNumber(value: Value): value is boolean | bigint | number {
  return typeof value === 'boolean' || typeof value === 'bigint' || typeof value === 'number';
}

export function typeOf(value: Value): string {
  if (value === null) return 'NoneType';
  if (isNumber(value)) return typeof value === 'boolean' ? 'bool' : typeof value === 'bigint' ? 'int' : 'float';
  if (value instanceof Sequence || value instanceof Instance) return value.type;
  return value instanceof Str ? 'str' : value instanceof Dict ? 'dict' : 'Undefined';
}

export function wrongType(wanted: string, value: Value | undefined): TypeError {
  if (value instanceof Undefined) return new TypeError(value.problem);
  return new TypeError(`expected ${wanted}, not ${value === undefined ? 'nothing' : typeOf(value)}`);
}

export function asStr(value: Value | undefined): Str {
  if (value instanceof Str) return value;
  throw wrongType('a str', value);
}

export function asInt(value: Value | undefined): number {
  if (typeof value === 'bigint' || typeof value === 'boolean') return Number(value);
  throw wrongType('an int', value);
}

export function asNumber(value: Value | undefined): bigint | number {
  if (value === undefined || !isNumber(value)) throw wrongType('a number', value);
  return typeof value === 'boolean' ? BigInt(value) : value;
}

export function asDict(value: Value): Dict {
  if (value instanceof Dict) return value;
  throw wrongType('a dict', value);
}

export function isTrue(value: Value | undefined): boolean {
  if (value instanceof Str) return value.text !== '';
  if (value instanceof Sequence) return value.type === 'generator' || value.items.length > 0;
  if (value instanceof Dict) return value.size > 0;
  return typeof value === 'number' ? value !== 0 : !(value instanceof Undefined) && Boolean(value);
}

/** What a loop over it would get. */
export function itemsOf(value: Value | undefined): readonly Value[] {
  if (value instanceof Str && value.text.length > maxItems) throw new RangeError('a text is too long to loop over');
  if (value instanceof Str) return value.characters();
  if (value instanceof Dict) return value.entries().map(([key]) => key);
  if (value instanceof Undefined) return [];
  if (!(value instanceof Sequence)) throw wrongType('something to loop over', value);
  const { items } = value;
  if (value.type === 'generator') value.items = [];
  return items;
}

/** A method or a filter, of `self`. */
export type Builtin<Self> = (self: Self, args: Arguments) => Value;

/** Hands `body` the arguments in the order of `names`, however they were given, and undefined for those left out. */
export function takes<Self>(
  names: readonly string[],
  body: (self: Self, ...values: (Value | undefined)[]) => Value,
): Builtin<Self> {
  return (self, { positional, keywords }) => {
    if (positional.length > names.length) throw new TypeError(`expected at most ${names.length} arguments`);
    const values = [...positional];
    for (const [key, value] of keywords.entries()) {
      const at = names.indexOf(asStr(key).text);
      if (at < positional.length) throw new TypeError(`unexpected argument ${asStr(key).text}`);
      values[at] = value;
    }
    return body(self, ...values);
  };
}

/** Never finds what every JavaScript object has. */
export function lookUp<Entry>(table: Readonly<Record<string, Entry>>, name: string): Entry | undefined {
  return Object.hasOwn(table, name) ? table[name] : undefined;
}
