// Python's `'%s' % value` and `'{}'.format(value)`.
import { escapeHtml, padExponent, repr, toStr } from './printing.js';
import { Str } from './str.js';
import { asDict, asInt, asNumber, Dict, isNumber, Sequence, wrongType } from './values.js';
import type { Arguments, Value } from './values.js';

interface Spec {
  readonly fill: Str;
  /** `=` puts the fill between the sign and the digits. */
  readonly align: string;
  readonly sign: string;
  readonly width: number;
  readonly grouping: string;
  readonly precision: number | undefined;
  readonly type: string;
}

/** Of a value that is not negative. JavaScript rounds an exact tie up, and Python to the even digit. */
export function roundedText(value: number, digits: number, form: 'toFixed' | 'toExponential' = 'toFixed'): string {
  const tie = new RegExp(String.raw`^(\d+\.\d{${digits}})50*(e.*)?$`).exec(value[form](100));
  const kept = tie?.[1].replace(/\.$/, '') ?? '';
  if (/[02468]$/.test(kept)) return kept + (tie?.[2] ?? '');
  return form === 'toFixed' && value >= 1e21 ? BigInt(value) + (0).toFixed(digits).slice(1) : value[form](digits);
}

function floatDigits(value: number, type: string, precision: number): string {
  if (!Number.isFinite(value)) return repr(value).text;
  if (type === 'f') return roundedText(value, precision);
  if (type === '%') return `${roundedText(value * 100, precision)}%`;
  if (type === 'e') return padExponent(roundedText(value, precision, 'toExponential'));
  if (type !== 'g') throw new TypeError(`the format "${type}" is not supported for this number`);
  const digits = Math.max(precision, 1) - 1;
  const [mantissa, exponent] = floatDigits(value, 'e', digits).split('e');
  const trim = (text: string): string => (text.includes('.') ? text.replace(/\.?0*$/, '') : text);
  const power = Number(exponent);
  return power < -4 || power > digits ? `${trim(mantissa)}e${exponent}` : trim(roundedText(value, digits - power));
}

const bases: Readonly<Record<string, number | undefined>> = { d: 10, x: 16, o: 8, b: 2 };

function formatNumber(value: bigint | number, spec: Spec): Str {
  const { fill, align, width, grouping, precision, type } = spec;
  const isNegative = value < 0 || Object.is(value, -0);
  const size = isNegative ? -value : value;
  const base = bases[type.toLowerCase()];
  let digits: string;
  if (type === '' && precision === undefined) digits = repr(size).text;
  else if (typeof size === 'bigint' && base !== undefined) digits = size.toString(base).padStart(precision ?? 0, '0');
  else digits = floatDigits(Number(size), type.toLowerCase(), precision ?? 6);
  if (/[A-Z]/.test(type)) digits = digits.toUpperCase();
  if (grouping !== '' && (align === '=' || (base ?? 10) !== 10)) throw new TypeError('this grouping is not supported');
  digits = digits.replace(/^\d+/, (whole) => whole.replace(/\B(?=(?:\d{3})+$)/g, grouping));
  const sign = isNegative ? '-' : spec.sign.replace('-', '');
  if (align === '=') return Str.join([sign, pad(Str.of(digits), '>', width - sign.length, fill)]);
  return pad(Str.of(sign + digits), align, width, fill);
}

export function pad(text: Str, align: string, width: number, fill: Str): Str {
  const missing = width > 0 ? Math.max(width - text.length, 0) : 0;
  const before = align === '<' ? 0 : align === '^' ? Math.floor(missing / 2) : missing;
  return Str.join([fill.repeat(before), text, fill.repeat(missing - before)]);
}

function formatText(text: Str, { align, width, fill, precision }: Spec): Str {
  return pad(precision === undefined ? text : Str.join(text.characters().slice(0, precision)), align, width, fill);
}

export function percentFormat(template: Str, given: Value): Str {
  const isTuple = given instanceof Sequence && given.type === 'tuple';
  const unused = isTuple ? [...given.items] : [given];
  const result = template.replace(/%(?:\(([^)]*)\))?([-+ 0]*)(\d*)(?:\.(\d*))?(.?)/gs, (found, match) => {
    if (found.text === '%%') return '%';
    const [key, flags, width, precision, type]: (string | undefined)[] = match.slice(1);
    const value = key === undefined ? unused.shift() : asDict(given).get(key);
    if (value === undefined) throw new TypeError(`there is no value for ${found.text}`);
    const isText = /[src]/.test(type);
    const align = flags.includes('-') ? '<' : flags.includes('0') && !isText ? '=' : '>';
    const spec: Spec = {
      fill: Str.of(align === '=' ? '0' : ' '),
      align,
      sign: ['+', ' '].find((sign) => flags.includes(sign)) ?? '',
      width: Number(width),
      grouping: '',
      precision: precision === undefined ? undefined : Number(precision),
      type: type.replace(/[iu]/, 'd'),
    };
    if (isText) {
      const character = type === 'c' && isNumber(value) ? Str.untrusted(String.fromCodePoint(asInt(value))) : value;
      const text = type === 'r' ? repr(value) : toStr(character);
      return formatText(template.isMarkup ? escapeHtml(text) : text, spec);
    }
    if (!/[dxXoeEfFgG]/.test(spec.type)) throw new TypeError(`the format ${found.text} is not supported`);
    const number = asNumber(value);
    return formatNumber(spec.type === 'd' && typeof number === 'number' ? BigInt(Math.trunc(number)) : number, spec);
  });
  const mayStay = !isTuple && (given instanceof Dict || given instanceof Sequence);
  if (unused.length > 0 && !mayStay) throw new TypeError('there are more values than the format takes');
  return result;
}

function formatField(value: Value, given: Str): Str {
  if (given.text === '') return toStr(value);
  const match = /^(?:(.)?([<>=^]))?([-+ ]?)(0?)(\d*)([,_]?)(?:\.(\d+))?([a-zA-Z%]?)$/su.exec(given.text);
  if (match === null) throw new TypeError(`the format "${given.text}" is not supported`);
  const [fill, align, sign, zero, width, grouping, precision, type]: (string | undefined)[] = match.slice(1);
  const spec: Spec = {
    fill: fill === undefined ? Str.of(zero || ' ') : given.slice(0, fill.length),
    align: align ?? (value instanceof Str ? '<' : zero ? '=' : '>'),
    sign,
    width: Number(width),
    grouping,
    precision: precision === undefined ? undefined : Number(precision),
    type,
  };
  if (value instanceof Str && (type === '' || type === 's')) return formatText(value, spec);
  if (!isNumber(value)) throw wrongType(`a value for the format "${given.text}"`, value);
  return formatNumber(asNumber(value), spec);
}

/** `select` follows a field's `.name` or `[key]`. */
export function braceFormat(
  template: Str,
  { positional, keywords }: Arguments,
  select: (object: Value, key: Value) => Value,
): Str {
  const field = /\{\{|\}\}|\{(\w*)((?:\.\w+|\[[^\]]+\])*)(?:!([rs]))?(?::((?:[^{}]|\{\w*\})*))?\}|[{}]/g;
  let next = 0;
  const fill = (found: Str, match: RegExpExecArray): Str | string => {
    if (found.text === '{{' || found.text === '}}') return found.text[0];
    if (found.text.length === 1) throw new TypeError(`a format has a lone ${found.text}`);
    const [name, path, conversion, spec = '']: (string | undefined)[] = match.slice(1);
    let value = /^\d*$/.test(name) ? positional.at(name === '' ? next++ : Number(name)) : keywords.get(name);
    if (value === undefined) throw new TypeError(`there is no value for ${found.text}`);
    for (const [, attribute, item] of path.matchAll(/\.(\w+)|\[([^\]]+)\]/g)) {
      value = select(value, /^\d+$/.test(item) ? BigInt(item) : Str.of(attribute ?? item));
    }
    if (conversion !== undefined) value = conversion === 'r' ? repr(value) : toStr(value);
    return formatField(value, found.slice(-1 - spec.length, -1).replace(field, fill));
  };
  return template.replace(field, fill);
}
