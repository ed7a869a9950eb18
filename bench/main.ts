/** `npm run bench`: tracefuse beside its peers. README.md describes the method. */
import { writeFileSync } from 'node:fs';
import { measureCold } from './cold.js';
import { tolerance } from './compare.js';
import { describeMachine } from './fma-peak.js';
import { type Options, parseOptions, usage } from './options.js';
import { formatCase, formatCold, formatMachine, formatRecording, formatScaling } from './report.js';
import type { Results } from './results.js';
import { measureRecording, measureScaling } from './solo.js';
import { measureSteady } from './steady.js';

/** Prints each result as it arrives. */
async function measure(options: Options): Promise<Results> {
  const { threads } = options;
  const machine = describeMachine(threads);
  console.log(`${formatMachine(machine)}\n`);

  const results: Results = { machine, cases: [], cold: [] };
  const compilers = options.contenders.filter(({ coldCompile }) => options.cold && coldCompile);
  for (const model of options.models) {
    for await (const result of measureSteady(model, options)) {
      results.cases.push(result);
      console.log(`${formatCase(result, machine)}\n`);
    }
    if (compilers.length > 0 && model.coldCase !== undefined) {
      const result = await measureCold(model, model.coldCase, compilers, threads);
      results.cold.push(result);
      console.log(`${formatCold(result)}\n`);
    }
  }
  if (options.recording) {
    results.recording = measureRecording(options);
    console.log(`${formatRecording(results.recording, results.cases)}\n`);
  }
  if (options.scaling) {
    results.scaling = measureScaling(options);
    console.log(`${formatScaling(results.scaling)}\n`);
  }
  return results;
}

async function main(): Promise<void> {
  const options = parseOptions(process.argv.slice(2));
  if (options.help) return console.log(usage);

  const results = await measure(options);
  if (options.json !== undefined) writeFileSync(options.json, `${JSON.stringify(results, undefined, 2)}\n`);

  const wrong = results.cases.filter(({ entries }) => entries.some(({ difference = 0 }) => difference > tolerance));
  if (wrong.length > 0) {
    const names = wrong.map((result) => `${result.model} ${result.case}`).join(', ');
    throw new Error(`the outputs differ by more than ${tolerance} in ${names}`);
  }
}

try {
  await main();
} catch (error) {
  console.error(`bench: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
