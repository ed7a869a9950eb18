// Reads an equation of `einsum`. A letter's label is its character code. The dimensions under "..." get the labels
// -1, -2 and so on from the right, so that they line up as in broadcasting.
import { range } from '../support/collections.js';
import { describeValue } from '../support/describe.js';

export interface Equation {
  readonly inputs: readonly (readonly number[])[];
  readonly output: readonly number[];
}

const subscripts = /^([a-zA-Z]*)(?:(\.\.\.)([a-zA-Z]*))?$/;

export function nameOfLabel(label: number): string {
  return label < 0 ? '"..."' : `"${String.fromCharCode(label)}"`;
}

function labelsOf(text: string, hiddenBeside: (letters: number) => number): number[] {
  const match = subscripts.exec(text);
  if (match === null)
    throw new TypeError(`einsum: subscripts are letters and at most one "...", not ${describeValue(text)}`);
  const [, before, dots, after = ''] = match;
  const codes = (letters: string): number[] => Array.from(letters, (letter) => letter.charCodeAt(0));
  const hidden = dots ? Math.max(hiddenBeside(before.length + after.length), 0) : 0;
  return [...codes(before), ...range(hidden, -hidden), ...codes(after)];
}

export function parseEquation(equation: string, ranks: readonly number[]): Equation {
  if (typeof equation !== 'string')
    throw new TypeError(`einsum: the equation must be a string, not ${describeValue(equation)}`);
  const [left, right, ...more] = equation.replaceAll(' ', '').split('->');
  if (more.length > 0) throw new TypeError(`einsum: ${describeValue(equation)} has more than one "->"`);
  const texts = left.split(',');
  if (texts.length !== ranks.length)
    throw new RangeError(`einsum: ${describeValue(equation)} is for ${texts.length} operands, not ${ranks.length}`);

  const inputs = texts.map((text, at) => {
    const labels = labelsOf(text, (letters) => ranks[at] - letters);
    if (labels.length === ranks[at]) return labels;
    throw new RangeError(`einsum: ${describeValue(text)} does not fit operand ${at}, of ${ranks[at]} dimensions`);
  });
  const all = inputs.flat();
  const distinct = [...new Set(all)].sort((a, b) => a - b);
  if (right === undefined)
    return { inputs, output: distinct.filter((label) => label < 0 || all.indexOf(label) === all.lastIndexOf(label)) };

  const output = labelsOf(right, () => distinct.filter((label) => label < 0).length);
  output.forEach((label, at) => {
    if (!distinct.includes(label)) throw new RangeError(`einsum: the result's ${nameOfLabel(label)} is in no operand`);
    if (output.indexOf(label) !== at) throw new RangeError(`einsum: the result has ${nameOfLabel(label)} twice`);
  });
  return { inputs, output };
}
