// Compares what an example printed with what its page shows.
import assert from 'node:assert/strict';
import type { Block } from './pages.js';

const anyNumber = '(-?\\d+(?:\\.\\d+)?(?:e[-+]?\\d+)?)';

/** White space does not count, `...` is anything, and a decimal is right to the digits that are shown. */
export function shows(shown: string, printed: string, numbersVary = false): boolean {
  const decimals: string[] = [];
  const token = /(\.\.\.|…)|(-?\d+\.\d+(?:e[-+]?\d+)?)|(-?\d+)|\S/g;
  const pieces = [...shown.matchAll(token)].map(([text, ellipsis, decimal, integer]) => {
    if (ellipsis) return '[^]*?';
    if (numbersVary && (decimal || integer)) return anyNumber;
    if (!decimal) return text.replace(/[\\^$.*+?()[\]{}|]/, '\\$&');
    decimals.push(decimal);
    return anyNumber;
  });
  const found = new RegExp(`^\\s*${pieces.join('\\s*')}\\s*$`).exec(printed);
  if (found === null) return false;
  return decimals.every((decimal, at) => {
    const [digits, exponent = 0] = decimal.split('.')[1].split('e');
    // Sums are ordered otherwise under each instruction set, so float32's last digits differ.
    const tolerance = Math.max(10 ** (Number(exponent) - digits.length), 1e-5 * Math.abs(Number(decimal)));
    return Math.abs(Number(found[at + 1]) - Number(decimal)) < tolerance;
  });
}

/** `writes` has one text for each call of `console.log`. */
export function checkOutput(page: string, { line, code, marks, output }: Block, writes: readonly string[]) {
  const numbersVary = marks.includes('numbers vary');
  const complaint = (shown: string) => `${page}:${line} shows\n${shown}\nbut prints\n${writes.join('')}`;
  if (output !== undefined) return assert.ok(shows(output, writes.join(''), numbersVary), complaint(output));
  let rest = writes;
  for (const [, shown] of code.matchAll(/console\.log\(.*\); \/\/ (.*)/g)) {
    const at = rest.findIndex((text) => shows(shown, text, numbersVary));
    assert.ok(at >= 0, complaint(shown));
    rest = rest.slice(at + 1);
  }
}
