/** Memory over many loads of the model in one process. */
import { execFileSync } from 'node:child_process';
import { change, mean, megabytes, verdict } from './figures.js';
import type { Options } from './options.js';
import type { ReloadSettings } from './programs/reload.js';
import { environmentOf, modelOnHub, program } from './setup.js';

const stretchCount = 5;

export function reloads({ reloads: count, threads }: Options): void {
  if (count < stretchCount) throw new Error(`--reloads must be at least ${stretchCount}`);
  for (const dispose of [false, true]) {
    const settings: ReloadSettings = { model: modelOnHub(), reloads: count, dispose };
    const printed = execFileSync(process.execPath, [program('reload'), JSON.stringify(settings)], {
      env: environmentOf('tracefuse', threads),
      encoding: 'utf8',
    });
    const rssBytes = JSON.parse(printed) as number[];
    const how = dispose ? 'with dispose()' : 'without dispose()';
    console.log(`${count} loads ${how}. After the first: RSS ${megabytes(rssBytes[0])}`);
    const means = Array.from({ length: stretchCount }, (_, at) => {
      const [start, end] = [at, at + 1].map((edge) => Math.floor((edge * count) / stretchCount));
      const stretch = rssBytes.slice(start, end);
      console.log(
        `  ${start + 1} to ${end}: RSS ${megabytes(mean(stretch))}, at most ${megabytes(Math.max(...stretch))}`,
      );
      return mean(stretch);
    });
    const [first, last] = [means[0], means[stretchCount - 1]];
    verdict(last <= 1.1 * first, `RSS in the last fifth is ${change(last, first)} on the first's`, '10%');
  }
}
