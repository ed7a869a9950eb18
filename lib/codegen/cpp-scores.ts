// Prints the epilogue of attention's core, which computes the user's functions on a tile of scores.
import type { ElementFunction } from '../loops/element.js';
import { axes } from '../loops/position.js';
import type { FlatArguments } from '../program/arguments.js';
import type { Choice } from '../program/abi.js';
import { dtypeName } from './cpp-names.js';
import { ValuePrinter } from './cpp-values.js';
import type { Parameters } from './parameters.js';
import { Scope } from './scope.js';

const argumentTexts = {
  score: 'loadVector<F32>(values + inner)',
  batch: 'splat<I32>(block.batch)',
  head: 'splat<I32>(block.heads[row])',
  query: 'splat<I32>(block.queries[row])',
  key: 'loadVector<I32>(keys + inner)',
} as const satisfies Partial<Record<Choice<'ScoreStep'>, string>>;

export type ScoreValues = ElementFunction<keyof typeof argumentTexts>;

export interface ScoreFunctions {
  readonly maskMod?: ScoreValues;
  readonly scoreMod?: ScoreValues;
}

/** The core's columns come in whole vectors. */
const domain = { outer: 1, reduced: 1, inner: 16 };

function printRow({ result, parameters: given }: ScoreValues, parameters: Parameters): string[] {
  const printer = new ValuePrinter(parameters, domain, true);
  const row = new Scope();
  const column = new Scope(row, axes.inner);
  row.lines.push('float* const values = (float*)block.values + row * block.stride;');
  row.lines.push('const i32* const keys = block.keys + row * block.keyStride;');
  for (const [value, name] of given) printer.define(value, argumentTexts[name], column.homeOf(value.axes));
  const name = printer.print(result, column);
  column.lines.push(`storeVector(values + inner, ${name});`);
  row.addBlock(printer.vectorLoop('0, block.endColumn'), column.lines, '});');
  return row.lines;
}

/** The loops of the functions. What they read is added to `parameters`. */
export function printScoreLoops({ maskMod, scoreMod }: ScoreFunctions, parameters: Parameters): string[] {
  const scope = new Scope();
  const add = (condition: string, values: ScoreValues): void =>
    scope.addBlock(`for (i64 row = 0; ${condition} && row < block.endRow; row++) {`, printRow(values, parameters), '}');
  if (maskMod) add('block.masks', maskMod);
  if (scoreMod) add('!block.masks', scoreMod);
  return scope.lines;
}

/** The kernel's body. Its tensors are the core's operands before the output, and its sizes follow the core's. */
export function printScoreKernel(loops: readonly string[], { places, sizes }: Parameters, core: FlatArguments): string {
  const first = core.operands.length - 1 - places.length;
  const kernel = new Scope();
  kernel.addBlock(
    'call.runCore(call, Core::attention, [](const Call& call, const ProductBlock& scores) {',
    [
      'const ScoreBlock block = static_cast<const ScoreBlock&>(scores);',
      ...sizes.map((_, at) => `const i64 s${at} = call.sizes[${core.sizes.length + at}];`),
      ...places.map(
        ({ allocation: { dtype } }, at) =>
          `auto* const p${at} = (Stored<${dtypeName(dtype)}>*)call.operands[${first + at}].data;`,
      ),
      ...loops,
    ],
    '});',
  );
  return kernel.lines.map((line) => `  ${line}\n`).join('');
}
