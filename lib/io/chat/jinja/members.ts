// `object.name` and `object[key]`. In Jinja each falls back on the other.
import { braceFormat } from './formatting.js';
import { areEqual, slice } from './operators.js';
import { Str } from './str.js';
import { stringMethods } from './string-methods.js';
import { callable, Dict, Instance, list, lookUp, Sequence, takes, tuple, typeOf, Undefined } from './values.js';
import type { Builtin, Value } from './values.js';

const textMethods: Readonly<Record<string, Builtin<Str>>> = {
  ...stringMethods,
  format(self, args) {
    if (self.isMarkup) throw new TypeError('format is not supported after safe or escape');
    return braceFormat(self, args, getItem);
  },
};

const sequenceMethods: Readonly<Record<string, Builtin<Sequence>>> = {
  copy: takes([], ({ items }) => list(items)),
  count: takes(['value'], ({ items }, sought = null) => BigInt(items.filter((item) => areEqual(item, sought)).length)),
  index: takes(['value'], ({ items }, sought = null) => {
    const at = items.findIndex((item) => areEqual(item, sought));
    if (at < 0) throw new RangeError('the value is not in the list');
    return BigInt(at);
  }),
};

const dictMethods: Readonly<Record<string, Builtin<Dict>>> = {
  copy: takes([], (self) => new Dict(self.entries())),
  get: takes(['key', 'default'], (self, key = null, byDefault = null) => {
    const found = self.get(key);
    return found === undefined ? byDefault : found;
  }),
  items: takes([], (self) => new Sequence('dict_items', self.entries().map(tuple))),
  keys: takes(
    [],
    (self) =>
      new Sequence(
        'dict_keys',
        self.entries().map(([key]) => key),
      ),
  ),
  values: takes(
    [],
    (self) =>
      new Sequence(
        'dict_values',
        self.entries().map(([, value]) => value),
      ),
  ),
};

/** The sandbox that transformers renders in hides these. */
const changingMethods: Readonly<Record<string, readonly string[] | undefined>> = {
  list: ['append', 'clear', 'extend', 'insert', 'pop', 'remove', 'reverse', 'sort'],
  dict: ['clear', 'pop', 'popitem', 'setdefault', 'update'],
};

function bound<Self>(self: Self, methods: Readonly<Record<string, Builtin<Self>>>, name: string): Value | undefined {
  const method = lookUp(methods, name);
  return method && callable((args) => method(self, args));
}

function ownAttribute(object: Value, name: string): Value | undefined {
  if (object instanceof Undefined) throw new TypeError(object.problem);
  if (object instanceof Instance) return object.attribute(name);
  if (object instanceof Str) return bound(object, textMethods, name);
  if (changingMethods[typeOf(object)]?.includes(name)) return new Undefined(`${name} would change a ${typeOf(object)}`);
  if (object instanceof Dict) return bound(object, dictMethods, name);
  return object instanceof Sequence && object.hasIndices ? bound(object, sequenceMethods, name) : undefined;
}

function ownItem(object: Value, key: Value): Value | undefined {
  if (object instanceof Undefined) throw new TypeError(object.problem);
  if (object instanceof Dict) return ['list', 'dict'].includes(typeOf(key)) ? undefined : object.get(key);
  if (typeof key !== 'bigint' && typeof key !== 'boolean') return undefined;
  if (object instanceof Sequence) return object.hasIndices ? object.items.at(Number(key)) : undefined;
  if (!(object instanceof Str)) return undefined;
  const index = BigInt(key);
  return index >= -object.length && index < object.length ? slice(object, [index, index + 1n || null]) : undefined;
}

export function getAttribute(object: Value, name: string): Value {
  let found = ownAttribute(object, name);
  if (found === undefined && object instanceof Dict) found = object.get(name);
  return found === undefined ? new Undefined(`a ${typeOf(object)} has no ${name}`) : found;
}

export function getItem(object: Value, key: Value): Value {
  const found = ownItem(object, key);
  if (found !== undefined) return found;
  return key instanceof Str ? getAttribute(object, key.text) : new Undefined(`a ${typeOf(object)} has no such item`);
}
