/** `npm run bench:summary`: prints the tables of the saved results, and draws their chart. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { benchFolder } from '../paths.js';
import { formatMachine } from '../report.js';
import type { Results } from '../results.js';
import { drawChart } from './chart.js';
import { speedOf } from './speeds.js';
import { speedsTable, timesTable } from './tables.js';

function saved(name: string): Results | undefined {
  const file = join(benchFolder, 'results', `${name}.json`);
  return existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as Results) : undefined;
}

const models = saved('models');
if (models === undefined) throw new Error('there is no bench/results/models.json: `npm run bench:models` saves it');
const cases = [...models.cases, ...(saved('decoding')?.cases ?? [])].filter((result) => speedOf(result, 'tracefuse'));

console.log([formatMachine(models.machine), timesTable(models), speedsTable(cases)].join('\n\n'));
writeFileSync(join(benchFolder, '..', 'docs', 'speed.svg'), drawChart(cases, models.machine));
