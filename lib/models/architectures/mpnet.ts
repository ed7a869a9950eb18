// MPNet: RoBERTa with no token types, and with a bias for each head and distance, which all layers share.
import type { Config } from '../../io/json.js';
import { Embedding } from '../../nn/index.js';
import type { Architecture } from '../architecture.js';
import type { Scoring } from '../blocks/attend.js';
import { RowsByDistance, scaledLog } from '../blocks/distances.js';
import { TransformerEncoder } from '../blocks/encoder.js';
import { place } from '../blocks/place.js';
import type { TransformerKeys } from '../blocks/transformer.js';
import { bertBlock, bertKeys, renameBertKey } from './bert.js';
import { readRoberta, roberta } from './roberta.js';

const [query, key, value, output] = ['q', 'k', 'v', 'o'].map((name) => `attention.attn.${name}`);

const keys: TransformerKeys = {
  ...bertKeys,
  tokenTypes: undefined,
  block: { ...bertBlock, attention: { query, key, value, output, normOfSum: 'attention.LayerNorm' } },
};

/** transformers uses so many, however many rows the table has. */
const buckets = 32;

/** Each direction has half of the buckets: 8 for the nearest distances, and 8 that widen up to a distance of 128. */
function bucketOf(distance: number): number {
  const size = Math.abs(distance);
  const onItsSide = size < 8 ? size : Math.min(8 + Math.trunc(scaledLog(size / 8, 128 / 8, 8)), 15);
  return distance > 0 ? buckets / 2 + onItsSide : onItsSide;
}

function create(config: Config): TransformerEncoder {
  // transformers counts positions on from 1, whatever `pad_token_id` says.
  const settings = readRoberta(config.withDefaults({ vocab_size: 30527 }), 1);
  const rows = config.count('relative_attention_num_buckets', buckets);
  if (rows < buckets) throw config.error(`relative_attention_num_buckets must be at least ${buckets}, not ${rows}`);
  const scoreBias: Scoring['scoreBias'] = (head, queryAt, keyAt) => {
    const byDistance = table().weight.float().transpose(0, 1).indexSelect(1, distances().rows);
    return byDistance.index([head, distances().placeOf(queryAt, keyAt)]);
  };
  const encoder = new TransformerEncoder({ ...settings, scoreBias, sharesBias: true }, keys);
  const table = place(encoder, 'encoder.relative_attention_bias', new Embedding(rows, settings.heads));
  const distances = place(encoder, 'distances', new RowsByDistance(settings.positions, bucketOf));
  return encoder;
}

export const mpnet: Architecture = {
  ...roberta,
  textEncoder: { create, rename: (name) => renameBertKey(name, /^mpnet\./) },
};
