// Jinja's filters and tests, with transformers' own `tojson`.
import { percentFormat, roundedText } from './formatting.js';
import { getItem } from './members.js';
import { areEqual, comparisons, operators, order, slice } from './operators.js';
import { escapeHtml, toJson, toStr } from './printing.js';
import { space, Str } from './str.js';
import { replace, splitLines, stringMethods } from './string-methods.js';
import { asDict, asInt, asNumber, asStr, Dict, generator, Instance, isNumber, isTrue, itemsOf } from './values.js';
import { list, lookUp, Sequence, takes, tuple, typeOf, Undefined, wrongType } from './values.js';
import type { Arguments, Builtin, Value } from './values.js';

type Filter = Builtin<Value>;

/** Unlike `str.title`, Jinja's filter keeps both capitals of a letter such as ß. */
function upperFirst({ text }: Str): string {
  const [first = ''] = text;
  return first.toUpperCase() + text.slice(first.length).toLowerCase();
}

/** Follows a path such as `function.name` or `0`. */
function follow(item: Value, path: Value = null): Value {
  if (!(path instanceof Str)) return path === null ? item : getItem(item, path);
  const keys = path.text.split('.').map((key) => (/^\d+$/.test(key) ? BigInt(key) : Str.of(key)));
  return keys.reduce<Value>(getItem, item);
}

function sortKey(item: Value, caseSensitive: Value | undefined, path?: Value): Value {
  const key = follow(item, path);
  return key instanceof Str && !isTrue(caseSensitive) ? key.derive(key.text.toLowerCase()) : key;
}

function sorted<Item>(items: readonly Item[], keyOf: (item: Item) => Value, reverse?: Value): Item[] {
  const sign = isTrue(reverse) ? -1 : 1;
  return items.toSorted((left, right) => sign * order(keyOf(left), keyOf(right)));
}

function itemAt(items: readonly Value[], index: number): Value {
  return items.length === 0 ? new Undefined('the sequence is empty') : items[(items.length + index) % items.length];
}

function extreme(isLargest: boolean): Filter {
  return takes(['case_sensitive', 'attribute'], (value, caseSensitive, path) =>
    itemAt(
      sorted(itemsOf(value), (item) => sortKey(item, caseSensitive, path), isLargest),
      0,
    ),
  );
}

/** The filters that pick or map take anything false for empty. */
const itemsIfAny = (value: Value): readonly Value[] => (isTrue(value) ? itemsOf(value) : []);

function selecting(wanted: boolean, byAttribute: boolean): Filter {
  return (value, { positional, keywords }) => {
    const [path, name, ...rest]: readonly (Value | undefined)[] = byAttribute ? positional : [null, ...positional];
    const args = { positional: rest.filter((item) => item !== undefined), keywords };
    const passes = (item: Value): Value => (name === undefined ? item : apply('test', asStr(name).text, item, args));
    return generator(itemsIfAny(value).filter((item) => isTrue(passes(follow(item, path))) === wanted));
  };
}

const mapAttribute: Filter = takes(['attribute', 'default'], (item, path, byDefault = null) => {
  const found = follow(item, path);
  return found instanceof Undefined && byDefault !== null ? byDefault : found;
});

const map: Filter = (value, { positional, keywords }) => {
  const args = { positional: positional.slice(1), keywords };
  const convert = (item: Value): Value =>
    positional.length === 0 ? mapAttribute(item, args) : apply('filter', asStr(positional[0]).text, item, args);
  return generator(itemsIfAny(value).map(convert));
};

function ofText(method: string): Filter {
  return (value, args) => stringMethods[method](toStr(value), args);
}

/** What Python's `float` gives, where it does not fail. */
function parseFloatOf(value: Value): number | undefined {
  if (value instanceof Undefined) throw wrongType('a number', value);
  if (!(value instanceof Str)) return isNumber(value) ? Number(value) : undefined;
  const text = value.strip('both').text.replace(/(?<=\d)_(?=\d)/g, '');
  if (/^[-+]?(?:inf|infinity|nan)$/i.test(text)) return Number(text.replace(/inf.*/i, 'Infinity'));
  return /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i.test(text) ? Number(text) : undefined;
}

const int: Filter = takes(['default', 'base'], (value, byDefault = 0n, base = 10n) => {
  if (typeof value === 'bigint') return value;
  if (value instanceof Str) {
    const prefix = lookUp({ 2: '0b', 8: '0o', 10: '', 16: '0x' }, String(asInt(base)));
    if (prefix === undefined) throw new RangeError(`the base ${asInt(base)} is not supported`);
    const found = new RegExp(`^([-+]?)(?:${prefix})?([\\da-f]+)$`, 'i').exec(value.strip('both').text);
    if (found !== null && Array.from(found[2]).every((digit) => parseInt(digit, 16) < asInt(base))) {
      return BigInt(prefix + found[2]) * (found[1] === '-' ? -1n : 1n);
    }
  }
  const number = parseFloatOf(value);
  return number === undefined || !Number.isFinite(number) ? byDefault : BigInt(Math.trunc(number));
});

const round: Filter = takes(['precision', 'method'], (value, precision = 0n, method = Str.of('common')) => {
  const [number, digits, { text }] = [asNumber(value), asInt(precision), asStr(method)];
  if (text === 'ceil' || text === 'floor') return Math[text](Number(number) * 10 ** digits) / 10 ** digits;
  if (text !== 'common' || digits < 0) throw new RangeError('this rounding is not supported');
  return typeof number === 'bigint' ? number : Math.sign(number) * Number(roundedText(Math.abs(number), digits));
});

const indentation = (width: Value): Str => (width instanceof Str ? width : Str.of(' ').repeat(asInt(width)));

const indent: Filter = takes(['width', 'first', 'blank'], (value, width = 4n, first, blank) => {
  const lines = splitLines(Str.join([asStr(value), '\n'])).map((line, index) => {
    const isIndented = index === 0 ? isTrue(first) : line.text !== '' || isTrue(blank);
    return isIndented ? Str.join([indentation(width), line]) : line;
  });
  return Str.join(lines, '\n').asMarkup(asStr(value).isMarkup);
});

const truncate: Filter = takes(
  ['length', 'killwords', 'end', 'leeway'],
  (value, length = 255n, killWords, end = Str.of('...'), leeway = 5n) => {
    if (value instanceof Undefined || asStr(value).length <= asInt(length) + asInt(leeway)) return value;
    const kept = asStr(slice(value, [null, BigInt(asInt(length) - asStr(end).length)]));
    const lastSpace = kept.text.lastIndexOf(' ');
    return operators['+'](isTrue(killWords) || lastSpace < 0 ? kept : kept.slice(0, lastSpace), end);
  },
);

const tojson: Filter = takes(
  ['ensure_ascii', 'indent', 'separators', 'sort_keys'],
  (value, onlyAscii, width = null, separators = null, sortKeys) => {
    const [item, key] = separators === null ? [width === null ? ', ' : ',', ': '] : itemsOf(separators).map(asStr);
    return toJson(value, {
      onlyAscii: isTrue(onlyAscii),
      indent: width === null ? undefined : indentation(width),
      separators: [item, key],
      entriesOf: (dict) => (isTrue(sortKeys) ? sorted(dict.entries(), ([name]) => name) : dict.entries()),
    });
  },
);

const length: Filter = takes([], (value) => {
  if (typeOf(value) === 'generator') throw wrongType('something with a length', value);
  return BigInt(value instanceof Str ? value.length : itemsOf(value).length);
});

const orDefault: Filter = takes(['default_value', 'boolean'], (value, byDefault = Str.of(''), ifFalse) =>
  value instanceof Undefined || (isTrue(ifFalse) && !isTrue(value)) ? byDefault : value,
);

const filters: Readonly<Record<string, Filter>> = {
  default: orDefault,
  d: orDefault,
  tojson,

  string: takes([], toStr),
  safe: takes([], (value) => toStr(value).asMarkup()),
  escape: takes([], escapeHtml),
  e: takes([], escapeHtml),
  trim: ofText('strip'),
  upper: ofText('upper'),
  lower: ofText('lower'),
  capitalize: ofText('capitalize'),
  center: takes(['width'], (value, width = 80n) =>
    stringMethods.center(toStr(value), { positional: [width], keywords: new Dict() }),
  ),
  title: takes([], (value) => toStr(value).replace(new RegExp(`[^-${space}({[<]+`, 'g'), upperFirst)),
  replace: takes(['old', 'new', 'count'], (value, old, replacement, count) =>
    replace(toStr(value).asMarkup(false), toStr(old).text, toStr(replacement), asInt(count ?? -1n)),
  ),
  format: (value, { positional, keywords }) =>
    percentFormat(toStr(value), keywords.size > 0 ? keywords : tuple(positional)),
  indent,
  truncate,
  wordcount: takes([], (value) => BigInt(toStr(value).text.match(/[\p{L}\p{N}_]+/gu)?.length ?? 0)),

  int,
  float: takes(['default'], (value, byDefault = 0) => parseFloatOf(value) ?? byDefault),
  abs: takes([], (value) => (asNumber(value) < 0 ? -asNumber(value) : asNumber(value))),
  round,

  length,
  count: length,
  list: takes([], (value) => list(itemsOf(value))),
  first: takes([], (value) => {
    const items = itemsOf(value);
    if (value instanceof Sequence && value.type === 'generator') value.items = items.slice(1);
    return itemAt(items, 0);
  }),
  last: takes([], (value) => {
    if (typeOf(value) === 'generator') throw wrongType('something with an end', value);
    return itemAt(itemsOf(value), -1);
  }),
  reverse: takes([], (value) => {
    if (value instanceof Str) return slice(value, [null, null, -1n]);
    return (typeOf(value) === 'generator' ? list : generator)(itemsOf(value).toReversed());
  }),
  join: takes(['d', 'attribute'], (value, separator = Str.of(''), path) =>
    Str.join(
      itemsOf(value).map((item) => toStr(follow(item, path))),
      toStr(separator),
    ),
  ),
  items: takes([], (value) => generator(value instanceof Undefined ? [] : asDict(value).entries().map(tuple))),
  map,
  select: selecting(true, false),
  reject: selecting(false, false),
  selectattr: selecting(true, true),
  rejectattr: selecting(false, true),
  sort: takes(['reverse', 'case_sensitive', 'attribute'], (value, reverse, caseSensitive, path = null) => {
    const paths = path instanceof Str ? path.text.split(',').map((part) => Str.of(part)) : [path];
    return list(
      sorted(itemsOf(value), (item) => list(paths.map((each) => sortKey(item, caseSensitive, each))), reverse),
    );
  }),
  dictsort: takes(['case_sensitive', 'by', 'reverse'], (value, caseSensitive, by = Str.of('key'), reverse) => {
    const at = asStr(by).text === 'value' ? 1 : 0;
    return list(sorted(asDict(value).entries(), (entry) => sortKey(entry[at], caseSensitive), reverse).map(tuple));
  }),
  unique: takes(['case_sensitive', 'attribute'], (value, caseSensitive, path) => {
    const seen = new Dict();
    for (const item of itemsOf(value)) {
      const key = sortKey(item, caseSensitive, path);
      if (seen.get(key) === undefined) seen.set(key, item);
    }
    return generator(seen.entries().map(([, item]) => item));
  }),
  min: extreme(false),
  max: extreme(true),
  sum: takes(['attribute', 'start'], (value, path, start = 0n) =>
    itemsOf(value).reduce((total, item) => operators['+'](total, follow(item, path)), start),
  ),
  batch: takes(['linecount', 'fill_with'], (value, count, filler = null) => {
    const [items, size] = [itemsOf(value), asInt(count)];
    const rows = Array.from({ length: Math.ceil(items.length / size) }, (_, row) => {
      const taken = list(items.slice(row * size, (row + 1) * size));
      const missing = filler === null ? 0 : size - taken.items.length;
      return operators['+'](taken, operators['*'](list([filler]), BigInt(missing)));
    });
    return generator(rows);
  }),
};

const hasType = (...types: string[]): Filter => takes([], (value) => types.includes(typeOf(value)));
const compares = (operator: string): Filter =>
  takes(['other'], (value, other = null) => comparisons[operator](value, other));
const leaves = (value: Value, divisor: Value, rest: bigint): boolean => areEqual(operators['%'](value, divisor), rest);
const sequenceTypes = ['str', 'list', 'tuple', 'range', 'dict', 'Undefined'];

const tests: Readonly<Record<string, Filter>> = {
  defined: takes([], (value) => !(value instanceof Undefined)),
  undefined: hasType('Undefined'),
  none: hasType('NoneType'),
  boolean: hasType('bool'),
  true: takes([], (value) => value === true),
  false: takes([], (value) => value === false),
  integer: hasType('int'),
  float: hasType('float'),
  number: hasType('bool', 'int', 'float'),
  string: hasType('str'),
  mapping: hasType('dict'),
  sequence: hasType(...sequenceTypes),
  iterable: takes([], (value) => value instanceof Sequence || sequenceTypes.includes(typeOf(value))),
  callable: takes([], (value) => value instanceof Undefined || (value instanceof Instance && value.call !== undefined)),
  escaped: takes([], (value) => value instanceof Str && value.isMarkup),
  lower: ofText('islower'),
  upper: ofText('isupper'),
  odd: takes([], (value) => leaves(value, 2n, 1n)),
  even: takes([], (value) => leaves(value, 2n, 0n)),
  divisibleby: takes(['num'], (value, divisor = null) => leaves(value, divisor, 0n)),
  sameas: takes(['other'], (value, other) => value === other),
  filter: takes([], (name) => Object.hasOwn(filters, toStr(name).text)),
  test: takes([], (name) => Object.hasOwn(tests, toStr(name).text)),
  ...Object.fromEntries(['==', '!=', '<', '<=', '>', '>=', 'in'].map((operator) => [operator, compares(operator)])),
  eq: compares('=='),
  equalto: compares('=='),
  ne: compares('!='),
  lt: compares('<'),
  lessthan: compares('<'),
  le: compares('<='),
  gt: compares('>'),
  greaterthan: compares('>'),
  ge: compares('>='),
};

export function apply(kind: 'filter' | 'test', name: string, value: Value, args: Arguments): Value {
  const builtin = lookUp(kind === 'filter' ? filters : tests, name);
  if (builtin === undefined) throw new TypeError(`the ${kind} ${name} is not supported`);
  return builtin(value, args);
}
