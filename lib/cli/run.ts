import { loadSafetensors, saveSafetensors } from '../io/index.js';
import type { NamedTensors, OnnxModel, OnnxValue } from '../onnx/index.js';
import { plain } from '../onnx/errors.js';
import { formatValue, unnamedSize } from '../onnx/signature.js';
import { isFloat } from '../support/dtype.js';
import { Generator, rand, randn } from '../tensor/index.js';
import type { Device, Tensor } from '../tensor/index.js';
import { parseCommandLine, UsageError } from './command.js';
import type { Command } from './command.js';
import { printLine } from './output.js';

const usage = `Usage: tracefuse run [options] <model.onnx>

Prints an ONNX model's inputs and outputs, and times it. An input that is not given is
random: normal floats, or integers and bools that are 0 or 1.

Options:
  -i, --inputs <path>      A safetensors file with inputs by their names
  -s, --size <name=n>      A symbolic size (1), such as batch=8; or a whole input's shape,
                           such as pixels=1x3x224x224. May be repeated
  -o, --outputs <path>     Save the outputs in a safetensors file
  -n, --runs <n>           How many runs to time (20); 0 only prints
      --device <name>      cpu, cuda or cuda:1 (cpu)
  -h, --help               Show this`;

const options = {
  inputs: { type: 'string', short: 'i' },
  size: { type: 'string', short: 's', multiple: true },
  outputs: { type: 'string', short: 'o' },
  runs: { type: 'string', short: 'n', default: '20' },
  device: { type: 'string', default: 'cpu' },
  help: { type: 'boolean', short: 'h' },
} as const;

type Sizes = Map<string, number[]>;

function parseSizes(texts: readonly string[]): Sizes {
  return new Map(
    texts.map((text) => {
      const parts = /^(.+)=(\d{1,9}(?:x\d{1,9})*)$/.exec(text);
      if (parts === null) throw new UsageError(`--size takes a name and a size, such as batch=8, not "${text}"`);
      return [parts[1], parts[2].split('x').map(Number)];
    }),
  );
}

function checkSizes(sizes: Sizes, inputs: readonly OnnxValue[]): void {
  for (const [key, { length }] of sizes) {
    if (inputs.some(({ name, shape }) => name === key || (length === 1 && shape.includes(key)))) continue;
    throw new UsageError(`--size: the model has no input or symbolic size "${key}"`);
  }
}

/** Sizes with no name are taken to be equal where they are on the same axis. */
function keyOf(size: number | string, dim: number): string {
  return size === unnamedSize ? `${size}${dim}` : String(size);
}

function randomTensor({ name, dtype, shape }: OnnxValue, sizes: Sizes, generator: Generator): Tensor {
  const chosen =
    sizes.get(name) ??
    shape.map((size, dim) =>
      typeof size === 'number' ? size : ((sizes.get(keyOf(size, dim)) ?? sizes.get(size))?.[0] ?? 1),
    );
  return (isFloat(dtype) ? randn(chosen, { generator }) : rand(chosen, { generator }).lt(0.5)).to(dtype);
}

async function feedsFor({ inputs, device }: OnnxModel, path: string | undefined, asked: Sizes): Promise<NamedTensors> {
  const feeds = new Map(Object.entries(path === undefined ? {} : await loadSafetensors(path, { device })));
  // The inputs that are given settle the sizes that they share with the others.
  const settled = inputs.flatMap(({ name, shape }) =>
    (feeds.get(name)?.shape ?? asked.get(name) ?? []).map(
      (size, dim) => [keyOf(shape[dim], dim), [size]] as [string, number[]],
    ),
  );
  const [sizes, generator] = [new Map([...settled, ...asked]), new Generator(0)];
  for (const input of inputs)
    if (!feeds.has(input.name)) feeds.set(input.name, randomTensor(input, sizes, generator).to(device));
  return Object.fromEntries(feeds);
}

/** `actual` has the tensors of a run. */
function listing(title: string, values: readonly OnnxValue[], actual?: NamedTensors): string {
  const names = values.map(({ name }) => plain(name));
  const width = names.reduce((most, name) => Math.max(most, name.length), 0);
  const lines = values.map(
    (value, at) => `  ${names[at].padEnd(width)}  ${formatValue(actual?.[value.name] ?? value)}`,
  );
  return [title, ...lines].join('\n');
}

async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

function formatTime(milliseconds: number): string {
  return `${Number(milliseconds.toPrecision(3))} ms`;
}

async function time(model: OnnxModel, feeds: NamedTensors, runs: number): Promise<NamedTensors> {
  const compiling = await millisecondsOf(() => model.warmup({ examples: [feeds] }));
  const before = model.stats();
  const outputs = await model.run(feeds);
  const after = model.stats();
  const times: number[] = [];
  for (let count = 0; count < runs; count++) times.push(await millisecondsOf(() => model.run(feeds)));
  times.sort((a, b) => a - b);

  const each = (total: 'kernelLaunches' | 'graphBreaks' | 'eagerRuns'): number => after[total] - before[total];
  await printLine(listing('Fed:', model.inputs, feeds));
  await printLine(listing('Computed:', model.outputs, outputs));
  await printLine(`Warm-up: ${formatTime(compiling)}`);
  await printLine(
    `A run: ${each('kernelLaunches')} kernels${each('eagerRuns') > 0 ? ', not compiled' : ''}, ${each('graphBreaks')} graph breaks`,
  );
  await printLine(
    `${runs} runs: median ${formatTime(times[runs >> 1])}, fastest ${formatTime(times[0])}, slowest ${formatTime(times[runs - 1])}`,
  );
  return outputs;
}

export const run: Command = {
  summary: 'Describe and time an ONNX model',
  async run(args) {
    const { values, positionals } = parseCommandLine(args, options);
    if (values.help) return printLine(usage);
    if (positionals.length !== 1) throw new UsageError('run takes one ONNX file: see "tracefuse run --help"');
    if (!/^\d{1,7}$/.test(values.runs)) throw new UsageError(`--runs takes a whole number, not "${values.runs}"`);
    const [runs, sizes] = [Number(values.runs), parseSizes(values.size ?? [])];
    if (runs === 0 && values.outputs !== undefined) throw new UsageError('--outputs needs at least one run');

    // Imported late, so that the other commands do not load the protobuf reader.
    const { loadOnnx } = await import('../onnx/index.js');
    const model = await loadOnnx(positionals[0], { device: values.device as Device });
    await printLine(listing('Inputs:', model.inputs));
    await printLine(listing('Outputs:', model.outputs));
    checkSizes(sizes, model.inputs);
    if (runs === 0) return;
    const outputs = await time(model, await feedsFor(model, values.inputs, sizes), runs);
    if (values.outputs !== undefined) await saveSafetensors(values.outputs, outputs);
  },
};
