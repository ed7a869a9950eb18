/** Running the tools that set the benchmark up. */
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

interface Place {
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string>>;
}

/** Runs a command to its end and returns its standard output. What it writes to standard error is shown. */
export function run(command: string, args: readonly string[], { cwd, env }: Place = {}): string {
  const result = spawnSync(command, args, {
    cwd,
    env: { ...process.env, ORT_DISABLE_TELEMETRY: '1', ...env },
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  if (result.error !== undefined) throw new Error(`could not run ${command}: ${result.error.message}`);
  if (result.status !== 0) {
    const ending = result.signal ?? `status ${result.status}`;
    throw new Error(`${[command, ...args].join(' ')} ended with ${ending}\n${result.stdout}`);
  }
  return result.stdout.trim();
}

/** Has `build` fill an empty `folder`, unless an earlier build from the same `recipe` finished there. */
export function buildOnce(folder: string, recipe: string, build: () => void): void {
  const stamp = join(folder, '.recipe');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === recipe) return;
  console.error(`Setting up ${folder}`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  build();
  writeFileSync(stamp, recipe);
}
