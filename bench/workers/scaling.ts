/** Usage: scaling.ts ROUNDS. Times the passes and the code generator on graphs of 400 ops and of 4,000. */
import { explain } from 'tracefuse';
import type { cpu as Cpu } from '../../lib/backend/cpu.js';
import type { ScalingResult } from '../results.js';
import { summarise } from '../timing.js';
import { type GraphKind, graphKinds } from './scaling-graphs.js';

const [smallOps, factor] = [400, 10];

// No public call runs only this part, so the clock goes round the backend's own.
const { cpu } = (await import(new URL('../../dist/backend/cpu.js', import.meta.url).href)) as { cpu: typeof Cpu };
const lower = cpu.lower.bind(cpu);
let compileMs = 0;
cpu.lower = function* (...args) {
  const start = performance.now();
  const steps = lower(...args);
  let step = steps.next();
  while (!step.done) step = steps.next();
  compileMs += performance.now() - start;
  yield;
  return step.value;
};

/** `explain` makes the source, and starts no C++ compiler. */
async function sample(
  { forward, input }: ReturnType<GraphKind['make']>,
  compiles: number,
): Promise<{ ops: number; ms: number }> {
  let ops = 0;
  compileMs = 0;
  for (let done = 0; done < compiles; done++) {
    const report = await explain(forward, input);
    if (report.graphs.length !== 1 || report.graphs[0].kernels.length === 0) {
      throw new Error(`expected one compiled graph, but got:\n${String(report)}`);
    }
    ops = report.graphs[0].ops.length;
  }
  return { ops, ms: compileMs / compiles };
}

async function measure(kind: GraphKind, rounds: number): Promise<ScalingResult> {
  const repeats = Math.round(smallOps / kind.opsPerRepeat);
  const [smallGraph, largeGraph] = [kind.make(repeats), kind.make(repeats * factor)];
  // The same number of ops in each sample, so that both sizes pay for their garbage. The first round only warms up.
  const round = async (): Promise<{ ops: number; ms: number }[]> => [
    await sample(smallGraph, factor),
    await sample(largeGraph, 1),
  ];
  const first = await round();
  const samples: Awaited<ReturnType<typeof round>>[] = [];
  while (samples.length < rounds) samples.push(await round());
  const [small, large] = first.map(({ ops }, size) => ({ ops, ...summarise(samples.map((both) => both[size].ms)) }));
  return { graph: kind.name, small, large };
}

const results: ScalingResult[] = [];
for (const kind of graphKinds) results.push(await measure(kind, Number(process.argv[2])));
console.log(JSON.stringify(results));
