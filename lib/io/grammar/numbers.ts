// JSON's numbers within bounds. Their digits are limited, so that each is finite and a model cannot go on for ever.
import { empty, Refusal } from './rules.js';
import type { Rules } from './rules.js';

/** Before the point, where a double holds any integer of so many, and after it. */
const maxDigits = 15;

const anyInteger = `"-"? ("0" | [1-9] [0-9]{0,${maxDigits - 1}})`;
const anyNumber = `${anyInteger} ("." [0-9]{1,${maxDigits}})? ([eE] [+-]? [0-9]{1,2})?`;

/** The least double that is greater. */
export function nextAbove(value: number): number {
  if (value === 0) return Number.MIN_VALUE;
  const double = Float64Array.of(value);
  new BigInt64Array(double.buffer)[0] += value > 0 ? 1n : -1n;
  return double[0];
}

/** In units of the last of so many decimals, rounded up. A decimal that is no less parses to a double that is no less. */
function unitsAbove(value: number, decimals: number): bigint {
  const [mantissa, exponent] = value.toExponential().split('e');
  const [whole, fraction = ''] = mantissa.split('.');
  const [digits, shift] = [BigInt(whole + fraction), Number(exponent) - fraction.length + decimals];
  const scale = 10n ** BigInt(Math.abs(shift));
  if (shift >= 0) return digits * scale;
  return digits / scale + (digits % scale > 0n ? 1n : 0n);
}

/** The digits from `low` to `high`, which are equally long. `whole` of them come before the point. */
function digitsBetween(rules: Rules, low: string, high: string, whole: number): string {
  if (low === '') return empty;
  return rules.once(`digits ${low} ${high} ${Math.max(whole, -1)}`, () => {
    const [first, last] = [Number(low[0]), Number(high[0])];
    const [zeros, nines] = ['0', '9'].map((digit) => digit.repeat(low.length - 1));
    const digitsByRest = new Map<string, string>();
    for (let digit = first; digit <= last; digit++) {
      const [from, to] = [digit === first ? low.slice(1) : zeros, digit === last ? high.slice(1) : nines];
      const rest = digitsBetween(rules, from, to, whole - 1);
      digitsByRest.set(rest, `${digitsByRest.get(rest) ?? ''}${digit}`);
    }
    const ways = [...digitsByRest].map(([rest, digits]) => `${whole === 0 ? '"." ' : ''}[${digits}] ${rest}`);
    const mayEnd = whole <= 0 && Number(low) === 0;
    return [...(mayEnd ? [empty] : []), ...ways].join(' | ');
  });
}

function magnitudes(rules: Rules, least: bigint, most: bigint, decimals: number): string[] {
  const ways: string[] = [];
  for (let whole = 1; whole <= maxDigits; whole++) {
    const end = 10n ** BigInt(whole + decimals);
    const start = whole === 1 ? 0n : end / 10n;
    const [low, high] = [least > start ? least : start, most < end ? most : end - 1n];
    const [from, to] = [low, high].map((units) => String(units).padStart(whole + decimals, '0'));
    if (low <= high) ways.push(digitsBetween(rules, from, to, whole));
  }
  return ways;
}

export function numberBetween(rules: Rules, least: number, most: number, isInteger: boolean): string {
  const largest = 10 ** maxDigits;
  if (isInteger && least <= -largest && most >= largest) return rules.add(anyInteger);
  if (least === -Infinity && most === Infinity) return rules.add(anyNumber);
  const decimals = isInteger ? 0 : maxDigits;
  const clamped = (bound: number): number => Math.min(Math.max(bound, -largest), largest);
  const [low, high] = [unitsAbove(clamped(least), decimals), -unitsAbove(clamped(-most), decimals)];
  const ways = [
    ...magnitudes(rules, low, high, decimals),
    ...magnitudes(rules, high < 0n ? -high : 1n, -low, decimals).map((digits) => `"-" ${digits}`),
  ];
  if (ways.length === 0) throw new Refusal(`no number of up to ${maxDigits} digits is within the bounds`);
  return rules.add(ways.join(' | '));
}
