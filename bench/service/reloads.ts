/** Memory over many loads of the model in one process. */
import { execFileSync } from 'node:child_process';
import { change, mean, megabytes, verdict } from './figures.js';
import type { Options } from './options.js';
import type { ReloadReport, ReloadSettings, Retained } from './programs/reload.js';
import { environmentOf, modelOnHub, program } from './setup.js';

const stretchCount = 5;

/** V8's optimised code and type feedback grow by a few megabytes in all. */
const maxGrowthBytes = 5e6;

function describe(retained: Retained): string {
  return Object.entries(retained)
    .map(([name, bytes]) => `${name} ${(bytes / 1e6).toFixed(1)} MB`)
    .join(', ');
}

/** Prints a line for each stretch, and returns its highest RSS. The mean moves with the times of the collections. */
function peaksOf(rssBytes: readonly number[]): number[] {
  return Array.from({ length: stretchCount }, (_, at) => {
    const [start, end] = [at, at + 1].map((edge) => Math.floor((edge * rssBytes.length) / stretchCount));
    const stretch = rssBytes.slice(start, end);
    const peak = Math.max(...stretch);
    console.log(`  ${start + 1} to ${end}: RSS ${megabytes(mean(stretch))}, at most ${megabytes(peak)}`);
    return peak;
  });
}

export function reloads({ reloads: count, threads }: Options): void {
  if (count < stretchCount) throw new Error(`--reloads must be at least ${stretchCount}`);
  const firstLoads = Math.floor(count / stretchCount);
  for (const dispose of [false, true]) {
    const settings: ReloadSettings = { model: modelOnHub(), reloads: count, firstLoads, dispose };
    const printed = execFileSync(process.execPath, ['--expose-gc', program('reload'), JSON.stringify(settings)], {
      env: environmentOf('tracefuse', threads),
      encoding: 'utf8',
    });
    const { rssBytes, retained } = JSON.parse(printed) as ReloadReport;
    console.log(
      `${count} loads ${dispose ? 'with' : 'without'} dispose(). After the first: RSS ${megabytes(rssBytes[0])}`,
    );
    const peaks = peaksOf(rssBytes);
    const [before, after] = retained;
    console.log(`  Collected after ${firstLoads}: ${describe(before)}\n  Collected after ${count}: ${describe(after)}`);

    const [first, last] = [peaks[0], peaks[stretchCount - 1]];
    verdict(last <= 1.1 * first, `the highest RSS in the last fifth is ${change(last, first)} on the first's`, '10%');
    const [heldBefore, heldAfter] = retained.map(({ heap, buffers, mapped }) => heap + buffers + mapped);
    const growth = heldAfter - heldBefore;
    verdict(
      growth <= maxGrowthBytes,
      `what a collection leaves grew by ${megabytes(growth)}`,
      megabytes(maxGrowthBytes),
    );
  }
}
