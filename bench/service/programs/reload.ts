/** Loads, warms and uses the model again and again, and prints what memory the process has. It needs --expose-gc. */
import { setTimeout } from 'node:timers/promises';
import { metrics } from 'tracefuse';
import { loadEmbedder } from 'tracefuse/models';
import { texts } from '../workload.js';

export interface ReloadSettings {
  readonly model: string;
  readonly reloads: number;
  /** The loads before the first forced collection. The only other is at the end. */
  readonly firstLoads: number;
  readonly dispose: boolean;
}

/** In bytes, with no model alive and no garbage. */
export type Retained = Readonly<Record<'RSS' | 'heap' | 'buffers' | 'mapped', number>>;

export interface ReloadReport {
  /** After each load. */
  readonly rssBytes: readonly number[];
  readonly retained: readonly Retained[];
}

const { model, reloads, firstLoads, dispose } = JSON.parse(process.argv[2]) as ReloadSettings;

let first: string | undefined;

async function reload(): Promise<number> {
  const embedder = await loadEmbedder(model);
  await embedder.warmup();
  const vectors = (await embedder.embed(texts.slice(0, 4))).join();
  if (vectors !== (first ??= vectors)) throw new Error('a reloaded model gave other vectors');
  if (dispose) embedder.dispose();
  return process.memoryUsage.rss();
}

async function collect(): Promise<Retained> {
  // Buffers and mappings go a turn after their collection, and may let go of more.
  for (let round = 0; round < 4; round++) {
    await setTimeout(50);
    (gc as NodeJS.GCFunction)();
  }
  const { rss, heapUsed } = process.memoryUsage();
  const { buffers, mapped } = metrics().bytes;
  return { RSS: rss, heap: heapUsed, buffers, mapped };
}

const rssBytes: number[] = [];
const retained: Retained[] = [];
for (const until of [firstLoads, reloads]) {
  while (rssBytes.length < until) rssBytes.push(await reload());
  retained.push(await collect());
}
console.log(JSON.stringify({ rssBytes, retained } satisfies ReloadReport));
