/** The service's model on onnxruntime-node. Its attention needs padding, so texts are grouped by length. */
import { setImmediate } from 'node:timers/promises';
import type { Embeddings, Tokenizer } from 'tracefuse/models';
import type { Abilities } from '../../../lib/server/catalog.js';
import { dimensions, type RunBatch } from './peer.js';

/** A run has a fixed cost, so this much padding is cheaper than another batch. */
const freePadding = 16;
const maxBatchTokens = 1024;

interface Text {
  readonly ids: readonly number[];
  readonly resolve: (vector: Float32Array) => void;
}

function groupByLength(texts: readonly Text[]): Text[][] {
  const batches: Text[][] = [];
  let tokens = 0;
  for (const text of texts.toSorted((a, b) => b.ids.length - a.ids.length)) {
    const batch = batches.at(-1);
    const padded = batch === undefined ? Infinity : (batch.length + 1) * batch[0].ids.length;
    tokens += text.ids.length;
    if (padded <= maxBatchTokens && padded - tokens <= freePadding) {
      batch?.push(text);
    } else {
      batches.push([text]);
      tokens = text.ids.length;
    }
  }
  return batches;
}

/** With `joined`, all requests that wait are grouped together. Otherwise only the texts of one request are. */
export function peerEmbedder(runBatch: RunBatch, tokenizer: Tokenizer, joined: boolean): Abilities['embedder'] {
  const waiting: Text[] = [];
  let previous = Promise.resolve();

  async function run(texts: readonly Text[]): Promise<void> {
    for (const batch of groupByLength(texts)) {
      const vectors = await runBatch(batch.map(({ ids }) => ids));
      batch.forEach(({ resolve }, row) => resolve(vectors[row]));
    }
  }

  async function embedWithUsage(inputs: readonly string[]): Promise<Embeddings> {
    const encoded = inputs.map((input) => tokenizer.encode(input).ids);
    const isFirst = waiting.length === 0;
    const vectors = encoded.map((ids) => new Promise<Float32Array>((resolve) => waiting.push({ ids, resolve })));
    if (!joined) await run(waiting.splice(0));
    else if (isFirst) previous = previous.then(() => setImmediate()).then(() => run(waiting.splice(0)));
    return { vectors: await Promise.all(vectors), tokens: encoded.reduce((sum, ids) => sum + ids.length, 0) };
  }

  return { dimensions, embedWithUsage, embedIds: () => Promise.reject(new Error('the load has no token ids')) };
}
