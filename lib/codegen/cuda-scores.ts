// Prints a function of attention's scores as a lambda, which a thread calls for one query and one key.
import type { ScoreValues } from './cpp-scores.js';
import type { CudaParameters } from './cuda-parameters.js';
import { CudaValuePrinter } from './cuda-values.js';
import { Scope } from './scope.js';

export function printScoreLambda(
  name: string,
  { result, parameters: given }: ScoreValues,
  parameters: CudaParameters,
): string[] {
  const body = new Scope();
  body.lines.push('using Index = i64;');
  for (const [value, argument] of given) body.names.set(value, argument);
  const value = new CudaValuePrinter(parameters, 'inner', 1).print(result, body);
  const lambda = new Scope();
  const opening = `const auto ${name} = [=](float score, i32 batch, i32 head, i32 query, i32 key) {`;
  lambda.addBlock(opening, [...body.lines, `return ${value};`], '};');
  return lambda.lines;
}
