/** The time from starting a process to its first vector. */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { median, verdict } from './figures.js';
import type { Options } from './options.js';
import { agrees, referenceVectors } from './reference.js';
import { environmentOf, modelFolder, modelOnHub, peerNames, peerSettings, program } from './setup.js';

const text = 'How long does a new process take to answer its first request?';

interface Entrant {
  readonly name: string;
  readonly args: readonly string[];
  readonly env: NodeJS.ProcessEnv;
}

/** Until the vector is printed, which leaves out the time that the process takes to end. */
async function timeStart({ name, args, env }: Entrant, reference: Float32Array): Promise<number> {
  const start = performance.now();
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  let [printed, ms] = ['', 0];
  child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
    ms = performance.now() - start;
    printed += chunk;
  });
  const [status] = (await once(child, 'close')) as [number | null];
  if (status !== 0) throw new Error(`${name} ended with status ${status}`);
  if (!agrees(JSON.parse(printed) as number[], reference)) throw new Error(`${name} gave a wrong vector`);
  return ms;
}

/** Fills the cache as an image's build stage would, and takes the compiler away. */
function shipped(cache: string, threads: number): Entrant {
  const args = [program('first-embedding'), modelOnHub(), text];
  const env = environmentOf('tracefuse', threads, cache);
  execFileSync(process.execPath, args, { env });
  chmodSync(cache, 0o500);
  return { name: 'tracefuse', args, env: { ...env, CXX: join(cache, 'no-compiler'), PATH: '' } };
}

export async function start({ rounds, threads }: Options): Promise<void> {
  const [reference] = await referenceVectors([text]);
  const cache = mkdtempSync(join(tmpdir(), 'tracefuse-bench-'));
  try {
    const peers = peerNames.map((name) => ({
      name,
      args: [program('peer-first-embedding'), modelFolder(), text, JSON.stringify(peerSettings(name, threads))],
      env: environmentOf(name, threads),
    }));
    const entrants = [shipped(cache, threads), ...peers];
    // An untimed round brings every file into the page cache.
    for (const entrant of entrants) await timeStart(entrant, reference);
    const times = entrants.map((): number[] => []);
    for (let round = 0; round < rounds; round++) {
      for (const [at, entrant] of entrants.entries()) times[at].push(await timeStart(entrant, reference));
    }
    entrants.forEach(({ name }, at) => {
      const [middle, least, most] = [median(times[at]), Math.min(...times[at]), Math.max(...times[at])].map(Math.round);
      console.log(`${name}: ${middle} ms, from ${least} to ${most}`);
    });
    const [subject, ...others] = times.map(median);
    const speed = Math.min(...others) / subject;
    verdict(speed >= 1.2, `tracefuse starts at ${speed.toFixed(2)}x the speed of the fastest peer`, 'at least 1.2x');
  } finally {
    chmodSync(cache, 0o700);
    rmSync(cache, { recursive: true, force: true });
  }
}
