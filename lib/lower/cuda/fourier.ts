import { ceilDiv, minOf } from '../../ir/derived.js';
import { product, times } from '../../ir/size.js';
import { freshPlace } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { fourierRules, workOf } from '../fourier.js';
import { KernelArguments } from './arguments.js';
import type { CudaPlanner } from './planner.js';

const threads = 128;

/** Bounds the working memory: rows of this many points in all are transformed at a time. */
const pointsAtOnce = 1 << 20;

/** In numbers for each point. A convolution has up to three times the points, and each is two numbers. */
const [tablesPerPoint, arraysPerPoint] = [14, 12];

export const transformRules = fourierRules<CudaPlanner>((planner, rows) => {
  const { input, window, output, length, inverse } = rows;
  const { dtype } = output.allocation;
  const blocks = minOf(product(output.shape.slice(0, 2)), ceilDiv(pointsAtOnce, length));
  const tables = freshPlace({ shape: [times(length, tablesPerPoint)], dtype });
  const arrays = freshPlace({ shape: [blocks, times(length, arraysPerPoint)], dtype });
  const header = 'fourier.h';
  planner.call({
    header,
    callee: 'fillFftTables',
    operands: [arrays, tables],
    sizes: [length],
    grid: { threads, blocks: 1 },
  });

  const args = new KernelArguments(false);
  const layout = ({ shape, strides }: Place): string => `{${args.list(shape[2], ...strides)}}`;
  const parameters = [
    args.pointer(input),
    window ? args.pointer(window) : 'decltype(p0)()',
    ...[tables, arrays, output].map((place) => args.pointer(place)),
    args.list(length, ...output.shape.slice(0, 2)),
    layout(input),
    layout(output),
  ];
  const options = [input.shape[3] === 1, output.shape[3] === 1, inverse];
  const body = `transformRows<${options.join(', ')}>(${parameters.join(', ')});`;
  const { operands, sizes } = args;
  planner.call({ header, body, operands, sizes, work: workOf(rows), grid: { threads, blocks } });
});
