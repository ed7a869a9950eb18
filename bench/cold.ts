/** Compile time: a fresh process with an empty cache, from the first call until its kernels are ready. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ContenderProcess } from './contender-process.js';
import type { Contender } from './contenders.js';
import type { Case, Model } from './models.js';
import type { ColdResult } from './results.js';

type ColdEntry = ColdResult['entries'][number];

async function compileCold(contender: Contender, model: Model, coldCase: Case, threads: number): Promise<ColdEntry> {
  console.error(`Compiling ${model.name} with ${contender.name} from an empty cache`);
  const cacheFolder = mkdtempSync(join(tmpdir(), 'tracefuse-bench-'));
  const child = new ContenderProcess(contender, threads, cacheFolder);
  try {
    await child.load(model);
    const seconds = await child.prepare(model, [coldCase]);
    // Fails if the compile did, so that a quick fallback to eager kernels is never taken for a quick compile.
    await child.ask('output', { name: coldCase.name });
    return { ...child.entrant, seconds };
  } finally {
    await child.stop();
    rmSync(cacheFolder, { recursive: true, force: true });
  }
}

export async function measureCold(
  model: Model,
  coldCase: Case,
  contenders: readonly Contender[],
  threads: number,
): Promise<ColdResult> {
  const entries: ColdEntry[] = [];
  for (const contender of contenders) entries.push(await compileCold(contender, model, coldCase, threads));
  return { model: model.name, case: coldCase.name, entries };
}
