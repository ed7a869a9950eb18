// How values print: Python's `str`, `repr` and `json.dumps`.
import { Str } from './str.js';
import { Dict, isNumber, Namespace, Sequence, typeOf, Undefined, wrongType } from './values.js';
import type { Value } from './values.js';

/** Python's exponents have two digits or more. */
export function padExponent(text: string): string {
  return text.replace(/(?<=e[-+])\d$/, '0$&');
}

function floatText(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'nan' : value > 0 ? 'inf' : '-inf';
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0.0';
  if (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e16) return padExponent(value.toExponential());
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

const hex = (code: number, width: number): string => code.toString(16).padStart(width, '0');

function quote(value: Str): Str {
  const mark = value.text.includes("'") && !value.text.includes('"') ? '"' : "'";
  const escaped = value.replace(/[\\'\p{C}\p{Z}]/gu, ({ text }) => {
    if (text === ' ' || text === "'") return text === mark ? "\\'" : text;
    if ('\\\t\n\r'.includes(text)) return JSON.stringify(text).slice(1, -1);
    const code = text.codePointAt(0) ?? 0;
    return code < 0x100 ? `\\x${hex(code, 2)}` : code < 0x10000 ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`;
  });
  return Str.join([mark, escaped, mark]);
}

export function repr(value: Value): Str {
  if (value === null) return Str.of('None');
  if (typeof value === 'boolean') return Str.of(value ? 'True' : 'False');
  if (isNumber(value)) return Str.of(typeof value === 'number' ? floatText(value) : String(value));
  if (value instanceof Str) return value.isMarkup ? Str.join(['Markup(', quote(value), ')']) : quote(value);
  if (value instanceof Undefined) return Str.of('Undefined');
  if (value instanceof Namespace) return Str.join(['<Namespace ', repr(value.fields), '>']);
  if (value instanceof Dict) {
    const entries = value.entries().map((entry) => Str.join(entry.map(repr), ': '));
    return Str.join(['{', Str.join(entries, ', '), '}']);
  }
  if (!(value instanceof Sequence) || value.type === 'generator' || value.type === 'range') {
    throw new TypeError(`printing a ${typeOf(value)} is not supported`);
  }
  const items = Str.join(value.items.map(repr), ', ');
  if (value.type === 'tuple') return Str.join(['(', items, value.items.length === 1 ? ',)' : ')']);
  return Str.join(value.type === 'list' ? ['[', items, ']'] : [`${value.type}([`, items, '])']);
}

export function toStr(value: Value | undefined): Str {
  if (value === undefined) throw wrongType('a value', value);
  return value instanceof Str ? value : value instanceof Undefined ? Str.of('') : repr(value);
}

const entities: Readonly<Record<string, string>> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  "'": '&#39;',
  '"': '&#34;',
};

export function escapeHtml(value: Value): Str {
  const text = toStr(value);
  return text.isMarkup ? text : text.replace(/[&<>'"]/g, (found) => entities[found.text]).asMarkup();
}

export interface JsonStyle {
  readonly onlyAscii: boolean;
  readonly indent: Str | undefined;
  readonly separators: readonly [item: Str | string, key: Str | string];
  readonly entriesOf: (dict: Dict) => readonly (readonly [Value, Value])[];
}

export function toJson(value: Value, style: JsonStyle, margin = Str.of('\n')): Str {
  const { onlyAscii, indent, separators } = style;
  if (value instanceof Str) {
    const escaped = value.replace(onlyAscii ? /["\\]|[^ -~]/g : /["\\]|[^ -\uffff]/g, ({ text }) =>
      text < '\x7f' ? JSON.stringify(text).slice(1, -1) : `\\u${hex(text.charCodeAt(0), 4)}`,
    );
    return Str.join(['"', escaped, '"']);
  }
  if (typeof value === 'number' && Number.isFinite(value)) return repr(value);
  if (value === null || isNumber(value)) return Str.of(String(value));

  const inner = Str.join([margin, indent ?? '']);
  const enclose = ([open, close]: string, parts: readonly Str[]): Str =>
    indent === undefined || parts.length === 0
      ? Str.join([open, Str.join(parts, separators[0]), close])
      : Str.join([open, inner, Str.join(parts, Str.join([separators[0], inner])), margin, close]);
  const write = (item: Value): Str => toJson(item, style, inner);
  if (value instanceof Dict) {
    const writeKey = (key: Value): Str => write(key === null || isNumber(key) ? write(key) : key);
    const entries = style.entriesOf(value).map(([key, item]) => Str.join([writeKey(key), write(item)], separators[1]));
    return enclose('{}', entries);
  }
  if (value instanceof Sequence && ['list', 'tuple'].includes(value.type)) return enclose('[]', value.items.map(write));
  throw wrongType('a value that JSON has', value);
}
