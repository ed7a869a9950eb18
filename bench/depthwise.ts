/** `npm run bench:depthwise`: depthwise convolutions with a bias and a ReLU, as a share of the FMA peak. */
import { compile, conv1d, conv2d, interpolate, profile, randn, type Tensor } from 'tracefuse';
import { describeMachine } from './fma-peak.js';
import { markdownTable } from './markdown.js';
import { formatMachine } from './report.js';
import { summarise } from './timing.js';

interface Layer {
  readonly from: string;
  readonly size: readonly number[];
  readonly channels: number;
  readonly taps: number;
  readonly stride?: number;
}

const layers: readonly Layer[] = [
  { from: 'MobileNet', size: [112, 112], channels: 32, taps: 3 },
  { from: 'MobileNet', size: [56, 56], channels: 144, taps: 3 },
  { from: 'MobileNet', size: [14, 14], channels: 512, taps: 3 },
  { from: 'MobileNet', size: [112, 112], channels: 96, taps: 3, stride: 2 },
  { from: 'EfficientNet', size: [28, 28], channels: 240, taps: 5 },
  { from: 'EfficientNet', size: [14, 14], channels: 672, taps: 5 },
  { from: 'EfficientNet', size: [56, 56], channels: 144, taps: 5, stride: 2 },
  { from: 'ConvNeXt', size: [56, 56], channels: 96, taps: 7 },
  { from: 'ConvNeXt', size: [14, 14], channels: 512, taps: 7 },
  { from: 'Conformer', size: [500], channels: 256, taps: 31 },
  { from: 'Conformer', size: [500], channels: 512, taps: 9 },
];

/** A call is a chain of so many layers, so that their inputs and results are in working memory, as in a model. */
const repeats = 8;

/** `profile` runs for so long three times, and times the last. The system takes a while to spread the threads. */
const runMs = 80;

/** The median time of a layer's kernel. */
async function millisecondsOf(input: Tensor, makeLayer: () => (x: Tensor) => Tensor): Promise<number> {
  const all = Array.from({ length: repeats }, makeLayer);
  const compiled = compile((x: Tensor) => all.reduce((hidden, layer) => layer(hidden), x).sum());
  compiled(input);
  await compiled.ready();
  const { launches } = await profile(async () => {
    for (const end = performance.now() + runMs; performance.now() < end;) await compiled(input).data();
  });
  const convolutions = launches.filter(({ ops }) => ops.some((op) => op.startsWith('conv')));
  return summarise(convolutions.map(({ ms }) => ms)).medianMs;
}

const threads = Number((process.env.TRACEFUSE_THREADS ??= '2'));
const machine = describeMachine(threads);
const rows: string[][] = [];
for (const { from, size, channels, taps, stride = 1 } of layers) {
  // Channels come last, as they do between the layers of a model.
  const input = randn([1, ...size, channels]).permute([0, size.length + 1, ...size.map((_, at) => at + 1)]);
  const window = size.map(() => taps);
  const options = { stride, padding: (taps - 1) / 2, groups: channels };
  const convolve = size.length === 1 ? conv1d : conv2d;
  const ms = await millisecondsOf(input, () => {
    const [weight, bias] = [randn([channels, 1, ...window]).div(taps), randn([channels])];
    const layer = (x: Tensor): Tensor => convolve(x, weight, bias, options).relu();
    // The next layer needs the same size again.
    return stride === 1 ? layer : (x) => interpolate(layer(x), { size: [...size], mode: 'nearest' });
  });
  const flops = size.reduce((count, length) => (count * taps * length) / stride, 2 * channels);
  const gflops = flops / ms / 1e6;
  const bytes = 4 * size.reduce((count, length) => count * length, channels) * (1 + stride ** -size.length);
  rows.push([
    `${from}: ${window.join('x')}${stride > 1 ? ` at stride ${stride}` : ''} on ${[...size, channels].join('x')}`,
    (1000 * ms).toFixed(0),
    `${((100 * gflops) / machine.peakGflops).toFixed(0)}%`,
    (bytes / ms / 1e6).toFixed(0),
  ]);
}
console.log(`${formatMachine(machine)}\n\n${markdownTable(['Layer', 'µs', 'Of the FMA peak', 'GB/s'], rows)}`);
