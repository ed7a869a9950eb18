import { minOf } from '../../ir/derived.js';
import { plus, product, times } from '../../ir/size.js';
import { knownEqual } from '../../ir/symbols.js';
import { groupedProduct } from '../../ops/grouped-linear.js';
import { freshPlace } from '../../program/place.js';
import { cpuRule } from './planner.js';

export const groupedRule = cpuRule(groupedProduct, (planner, { inputs, shape }, output) => {
  const [given, weight, experts] = inputs.map((operand) => planner.placeOf(operand));
  const input = knownEqual(given.strides[shape.length - 1], 1) ? given : planner.dense(given, given.shape);
  const [rows, [count, columns, depth]] = [product(experts.shape), weight.shape];
  const tables = freshPlace({ shape: [plus(times(rows, 2), plus(count, 1))], dtype: 'int64' });
  const args = { input, weight, experts, sorted: freshPlace(inputs[0]), tables, output };
  planner.launch('groupedLinear', args, product([minOf(rows, count), columns, depth]), product([rows, columns, depth]));
});
