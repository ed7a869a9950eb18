// Python's comparisons, arithmetic and slices.
import { percentFormat } from './formatting.js';
import { escapeHtml, toStr } from './printing.js';
import { Str } from './str.js';
import { asInt, asNumber, asStr, Dict, isNumber, itemsOf, maxItems, Sequence, typeOf } from './values.js';
import { Undefined, wrongType } from './values.js';
import type { Value } from './values.js';

export function areEqual(left: Value, right: Value): boolean {
  if (isNumber(left) && isNumber(right)) return order(left, right) === 0;
  if (left instanceof Str && right instanceof Str) return left.text === right.text;
  if (left instanceof Sequence && right instanceof Sequence) {
    const isAlike = left.type === right.type && left.items.length === right.items.length;
    return isAlike && left.items.every((item, at) => areEqual(item, right.items[at]));
  }
  if (left instanceof Dict && right instanceof Dict) {
    const isShared = ([key, item]: readonly [Value, Value]): boolean => {
      const other = right.get(key);
      return other !== undefined && areEqual(item, other);
    };
    return left.size === right.size && left.entries().every(isShared);
  }
  return left === right || (left instanceof Undefined && right instanceof Undefined);
}

/** Negative if `left` is less, and NaN if either is. */
export function order(left: Value, right: Value): number {
  if (isNumber(left)) {
    const [first, second] = [asNumber(left), asNumber(right)];
    return first < second ? -1 : first > second ? 1 : first <= second ? 0 : NaN;
  }
  // UTF-8 sorts by code point, and JavaScript's strings do not.
  if (left instanceof Str) return Buffer.compare(Buffer.from(left.text), Buffer.from(asStr(right).text));
  if (!(left instanceof Sequence)) throw wrongType('a value that has an order', left);
  if (!(right instanceof Sequence) || right.type !== left.type) throw wrongType(`a ${left.type}`, right);
  const at = left.items.findIndex((item, index) => index < right.items.length && !areEqual(item, right.items[index]));
  return at < 0 ? left.items.length - right.items.length : order(left.items[at], right.items[at]);
}

function isIn(item: Value, container: Value): boolean {
  if (container instanceof Str) return container.text.includes(asStr(item).text);
  if (container instanceof Dict) return container.get(item) !== undefined;
  return itemsOf(container).some((other) => areEqual(item, other));
}

export const comparisons: Readonly<Record<string, (left: Value, right: Value) => boolean>> = {
  '==': areEqual,
  '!=': (left, right) => !areEqual(left, right),
  '<': (left, right) => order(left, right) < 0,
  '<=': (left, right) => order(left, right) <= 0,
  '>': (left, right) => order(left, right) > 0,
  '>=': (left, right) => order(left, right) >= 0,
  in: isIn,
  'not in': (left, right) => !isIn(left, right),
};

type Operator = (left: Value, right: Value) => Value;

const maxIntegerBits = 4096n;
const integerLimit = 1n << maxIntegerBits;
const tooLarge = (): RangeError => new RangeError(`an int is over the limit of ${maxIntegerBits} bits`);

/** Two ints go to `ofInts`, and anything else as floats to `ofFloats`. */
function numeric(
  ofInts: (left: bigint, right: bigint) => bigint | number,
  ofFloats: (left: number, right: number) => number,
): Operator {
  return (left, right) => {
    const [first, second] = [asNumber(left), asNumber(right)];
    if (typeof first === 'number' || typeof second === 'number') return ofFloats(Number(first), Number(second));
    const result = ofInts(first, second);
    if (result > integerLimit || result < -integerLimit) throw tooLarge();
    return result;
  };
}

function divisor<Kind extends bigint | number>(value: Kind): Kind {
  if (Number(value) === 0) throw new RangeError('division by zero');
  return value;
}

/** With the sign of the divisor. */
const intModulo = (left: bigint, right: bigint): bigint => ((left % divisor(right)) + right) % right;

function floatModulo(left: number, right: number): number {
  const rest = left % divisor(right);
  return Math.sign(rest) === -Math.sign(right) ? rest + right : Math.sign(right) * Math.abs(rest);
}

function intPower(base: bigint, exponent: bigint): bigint | number {
  if (exponent > maxIntegerBits) throw tooLarge();
  return exponent < 0 ? Number(divisor(base)) ** Number(exponent) : base ** exponent;
}

function floatPower(base: number, exponent: number): number {
  if (base < 0 && !Number.isInteger(exponent)) throw new RangeError('complex numbers are not supported');
  return base ** exponent;
}

const sum = numeric(
  (a, b) => a + b,
  (a, b) => a + b,
);
const product = numeric(
  (a, b) => a * b,
  (a, b) => a * b,
);
const modulo = numeric(intModulo, floatModulo);

function add(left: Value, right: Value): Value {
  if (left instanceof Str) {
    const parts = [left, asStr(right)];
    return parts.some(({ isMarkup }) => isMarkup) ? Str.join(parts.map(escapeHtml)).asMarkup() : Str.join(parts);
  }
  if (!(left instanceof Sequence) || !['list', 'tuple'].includes(left.type)) return sum(left, right);
  if (typeOf(right) !== left.type) throw wrongType(`a ${left.type}`, right);
  return new Sequence(left.type, left.items.concat(itemsOf(right)));
}

function multiply(left: Value, right: Value): Value {
  const [repeated, times] = isNumber(left) ? [right, left] : [left, right];
  if (repeated instanceof Str) return repeated.repeat(asInt(times));
  if (!(repeated instanceof Sequence)) return product(left, right);
  const { type, items } = repeated;
  const length = Math.min(items.length * asInt(times), maxItems + 1);
  return new Sequence(
    type,
    Array.from({ length }, (_, at) => items[at % items.length]),
  );
}

export const operators: Readonly<Record<string, Operator>> = {
  '+': add,
  '-': numeric(
    (a, b) => a - b,
    (a, b) => a - b,
  ),
  '*': multiply,
  '/': (left, right) => Number(asNumber(left)) / Number(divisor(asNumber(right))),
  '//': numeric(
    (a, b) => (a - intModulo(a, b)) / b,
    (a, b) => Math.round((a - floatModulo(a, b)) / b),
  ),
  '%': (left, right) => (left instanceof Str ? percentFormat(left, right) : modulo(left, right)),
  '**': numeric(intPower, floatPower),
  '~': (left, right) => Str.join([toStr(left), toStr(right)]),
};

/** `object[start:stop:step]`, where a bound that is left out is None. */
export function slice(object: Value, [start = null, stop = null, step = null]: readonly (Value | undefined)[]): Value {
  if (!(object instanceof Str || (object instanceof Sequence && object.hasIndices))) {
    throw wrongType('something to slice', object);
  }
  const stride = step === null ? 1 : asInt(step);
  if (stride === 0) throw new RangeError("a slice's step cannot be 0");
  const length = object instanceof Str ? object.length : object.items.length;
  const [least, most] = stride > 0 ? [0, length] : [-1, length - 1];
  const place = (bound: Value): number =>
    Math.min(Math.max(asInt(bound) + (asInt(bound) < 0 ? length : 0), least), most);
  const first = start === null ? (stride > 0 ? least : most) : place(start);
  const end = stop === null ? (stride > 0 ? most : least) : place(stop);
  if (object instanceof Str && stride === 1 && length === object.text.length) return object.slice(first, end);
  const items = itemsOf(object);
  const picked = Array.from({ length: Math.ceil((end - first) / stride) }, (_, index) => items[first + index * stride]);
  return object instanceof Str
    ? Str.join(picked.map(asStr)).asMarkup(object.isMarkup)
    : new Sequence(object.type, picked);
}
