/** Usage: recording.ts ROUNDS. Times the recording of a warm trace whose sizes differ from one call to the next. */
import { compile, explain, layerNorm, linear, manualSeed, randn, type Tensor } from 'tracefuse';
import { tolerance } from '../compare.js';
import type { RecordingResult } from '../results.js';
import { summarise } from '../timing.js';

const [width, heads, blockCount] = [16, 4, 10];
const [warmMs, roundMs, callsPerSample] = [1500, 250, 100];

/** Twenty ops of the usual kinds: with weights, with scalars, of two tensors, views and reductions. */
function makeBlock(): (x: Tensor) => Tensor {
  const [up, down] = [randn([width, width]), randn([width, width])];
  const [bias, weight] = [randn([width]), randn([width])];
  return (x) => {
    const hidden = linear(layerNorm(x, [width], { weight, bias }), up, bias).mul(0.25);
    const grouped = hidden.reshape([-1, heads, width / heads]).transpose(1, 2);
    const mixed = grouped.softmax(-1).transpose(1, 2).reshape([-1, width]);
    const gated = linear(mixed.mul(hidden.sigmoid()), down).gelu();
    const centred = gated.sub(gated.mean(-1, { keepdim: true }));
    return centred.tanh().neg().add(1).mul(weight).relu().add(x);
  };
}

manualSeed(0);
const blocks = Array.from({ length: blockCount }, makeBlock);
const inputs = Array.from({ length: 15 }, (_, at) => randn([2 + at, width]));

let bodyMs = 0;
function model(input: Tensor): Tensor {
  const start = performance.now();
  let x = input;
  for (const block of blocks) x = block(x);
  bodyMs += performance.now() - start;
  return x;
}
const compiled = compile(model, { background: false, fullgraph: true });

let calls = 0;
function sampleFor(budgetMs: number): { recording: number; wholeCall: number }[] {
  const samples = [];
  for (const end = performance.now() + budgetMs; performance.now() < end;) {
    bodyMs = 0;
    const start = performance.now();
    for (let done = 0; done < callsPerSample; done++) compiled(inputs[calls++ % inputs.length]).dataSync();
    samples.push({ recording: bodyMs / callsPerSample, wholeCall: (performance.now() - start) / callsPerSample });
  }
  return samples;
}

for (const input of inputs) compiled(input);
sampleFor(warmMs);
const warm = compiled.stats();
const samples = sampleFor(roundMs * Number(process.argv[2]));
const { compiles, eagerRuns } = compiled.stats();
if (compiles !== warm.compiles || eagerRuns > 0) throw new Error('a timed call compiled, or ran on eager kernels');

// Only now, so that V8 has optimised the ops for compiled calls, as it has in a service.
for (const input of inputs) {
  const difference = compiled(input).sub(model(input)).abs().amax().item();
  if (!(difference <= tolerance)) throw new Error(`compiled and eager differ by ${difference}`);
}
const result: RecordingResult = {
  ops: (await explain(model, inputs[0])).graphs[0].ops.length,
  recording: summarise(samples.map(({ recording }) => recording)),
  wholeCall: summarise(samples.map(({ wholeCall }) => wholeCall)),
};
console.log(JSON.stringify(result));
