// Eight clients keep asking for rankings while the weights are swapped. Every answer is checked against PyTorch's.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { loadSafetensors } from 'tracefuse';
import { Ranker } from './ranker.js';

const pathOf = (name: string): string => fileURLToPath(new URL(`checkpoints/${name}.safetensors`, import.meta.url));

const sample = await loadSafetensors(pathOf('sample'));
const ranker = await Ranker.start(pathOf('v1'));
const warm = ranker.stats();

const answers = new Map<string, number>();
let largestDifference = 0;
let serving = true;

async function client(candidates: number): Promise<void> {
  const ids = sample.ids.slice(0, 0, candidates);
  while (serving) {
    const { version, scores } = await ranker.rank(ids);
    const expected = sample[version].dataSync('float32');
    largestDifference = Math.max(largestDifference, ...scores.map((score, at) => Math.abs(score - expected[at])));
    answers.set(version, (answers.get(version) ?? 0) + 1);
    await nextTurn();
  }
}

const clients = [1, 2, 3, 5, 8, 13, 16, 24].map(client);
for (const version of ['v2', 'v1', 'v2']) {
  await sleep(200);
  await ranker.reload(pathOf(version));
  console.log(`Now serving ${version}`);
}
await sleep(200);
serving = false;
await Promise.all(clients);

const { compiles, calls, kernelLaunches } = ranker.stats();
for (const [version, count] of answers) console.log(`${count} answers from ${version}`);
console.log(`Kernel launches for each: ${((kernelLaunches - warm.kernelLaunches) / (calls - warm.calls)).toFixed(0)}`);
console.log(`Compiles since the warm-up: ${compiles - warm.compiles}`);
console.log(`Largest difference from PyTorch: ${largestDifference.toExponential(1)}`);
if (!(largestDifference < 1e-5)) process.exitCode = 1;
