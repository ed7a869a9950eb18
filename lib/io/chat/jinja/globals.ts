// The functions that every template has: Jinja's, and transformers' `raise_exception` and `strftime_now`.
import { toStr } from './printing.js';
import { Str } from './str.js';
import { asInt, asStr, callable, Dict, Instance, itemsOf, lookUp, Namespace, Sequence, takes } from './values.js';
import type { Arguments, Value } from './values.js';

/** As in Jinja's sandbox. */
const maxRange = 100_000;

function range({ positional }: Arguments): Value {
  const bounds = positional.map(asInt);
  const [start, stop, step = 1] = bounds.length === 1 ? [0, ...bounds] : bounds;
  const length = Math.ceil((stop - start) / step);
  if (step === 0 || !(length <= maxRange)) throw new RangeError(`a range must end within ${maxRange} steps`);
  return new Sequence(
    'range',
    Array.from({ length }, (_, index) => BigInt(start + index * step)),
  );
}

function dict({ positional: [from = new Dict()], keywords }: Arguments): Dict {
  const pairOf = (item: Value): [Value, Value] => {
    const pair = itemsOf(item);
    if (pair.length !== 2) throw new TypeError(`a dict is made of pairs, not of ${pair.length} items`);
    return [pair[0], pair[1]];
  };
  return new Dict([...(from instanceof Dict ? from.entries() : itemsOf(from).map(pairOf)), ...keywords.entries()]);
}

/** In local time and the C locale. A `-` after the `%` drops the padding. */
function strftime(format: Str, now: Date): Str {
  const named = (options: Intl.DateTimeFormatOptions): string => now.toLocaleString('en-US', options);
  const padded = (value: number, width = 2, fill = '0'): string => String(value).padStart(width, fill);
  const composed = (parts: string): string => strftime(Str.of(parts), now).text;
  const [year, month, day, hour] = [now.getFullYear(), now.getMonth(), now.getDate(), now.getHours()];
  const fields: Readonly<Record<string, () => string>> = {
    Y: () => String(year),
    y: () => padded(year % 100),
    m: () => padded(month + 1),
    B: () => named({ month: 'long' }),
    b: () => named({ month: 'short' }),
    d: () => padded(day),
    e: () => padded(day, 2, ' '),
    j: () => padded((Date.UTC(year, month, day) - Date.UTC(year, 0, 0)) / 86_400_000, 3),
    A: () => named({ weekday: 'long' }),
    a: () => named({ weekday: 'short' }),
    u: () => String(now.getDay() || 7),
    w: () => String(now.getDay()),
    H: () => padded(hour),
    I: () => padded(hour % 12 || 12),
    p: () => (hour < 12 ? 'AM' : 'PM'),
    M: () => padded(now.getMinutes()),
    S: () => padded(now.getSeconds()),
    f: () => padded(now.getMilliseconds() * 1000, 6),
    // Python's `now()` has no time zone.
    z: () => '',
    Z: () => '',
    F: () => composed('%Y-%m-%d'),
    D: () => composed('%m/%d/%y'),
    x: () => composed('%D'),
    R: () => composed('%H:%M'),
    T: () => composed('%R:%S'),
    X: () => composed('%T'),
    c: () => composed('%a %b %e %T %Y'),
    '%': () => '%',
  };
  return format.replace(/%(-?)(.)/gs, (found, [, unpadded, letter]) => {
    const text = lookUp(fields, letter)?.();
    if (text === undefined) throw new RangeError(`strftime_now does not support ${found.text}`);
    return unpadded ? text.replace(/^[0 ]+(?=\d+$)/, '') : text;
  });
}

function cycler({ positional: items }: Arguments): Value {
  let turns = 0;
  const next = callable(() => items[turns++ % items.length]);
  const reset = callable(() => {
    turns = 0;
    return null;
  });
  return new Instance('Cycler', (name) => lookUp({ next, reset, current: items[turns % items.length] }, name));
}

function withParameters(names: readonly string[], body: (...values: (Value | undefined)[]) => Value): Instance {
  const builtin = takes(names, (_: undefined, ...values) => body(...values));
  return callable((args) => builtin(undefined, args));
}

export const globals: Readonly<Record<string, Value>> = {
  range: callable(range),
  dict: callable(dict),
  namespace: callable((args) => new Namespace(dict(args))),
  cycler: callable(cycler),
  joiner: withParameters(['sep'], (separator = Str.of(', ')) => {
    let calls = 0;
    return callable(() => (calls++ === 0 ? Str.of('') : separator));
  }),
  raise_exception: withParameters(['message'], (message) => {
    throw new Error(toStr(message).text);
  }),
  strftime_now: withParameters(['format'], (format) => strftime(asStr(format), new Date())),
};
