/** Loads, warms and uses the model again and again, and prints the RSS after each time. It never forces a collection. */
import { loadEmbedder } from 'tracefuse/models';
import { texts } from '../workload.js';

export interface ReloadSettings {
  readonly model: string;
  readonly reloads: number;
  readonly dispose: boolean;
}

const { model, reloads, dispose } = JSON.parse(process.argv[2]) as ReloadSettings;

let first: string | undefined;

async function reload(): Promise<number> {
  const embedder = await loadEmbedder(model);
  await embedder.warmup();
  const vectors = (await embedder.embed(texts.slice(0, 4))).join();
  if (vectors !== (first ??= vectors)) throw new Error('a reloaded model gave other vectors');
  if (dispose) embedder.dispose();
  return process.memoryUsage.rss();
}

const rssBytes: number[] = [];
while (rssBytes.length < reloads) rssBytes.push(await reload());
console.log(JSON.stringify(rssBytes));
