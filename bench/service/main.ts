import { mixed } from './mixed.js';
import { type Options, parseOptions, usage } from './options.js';
import { reloads } from './reloads.js';
import { soak } from './soak.js';
import { start } from './start.js';
import { throughput } from './throughput.js';

const programs: Readonly<Record<string, (options: Options) => Promise<void> | void>> = {
  soak,
  mixed,
  throughput,
  reloads,
  start,
};

try {
  const { commands, options } = parseOptions(process.argv.slice(2));
  if (commands.length === 0 || !commands.every((name) => Object.hasOwn(programs, name))) throw new Error(usage);
  for (const name of commands) await programs[name](options);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exit(2);
}
