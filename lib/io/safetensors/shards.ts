import { getOrAdd } from '../../support/collections.js';
import { describeValue } from '../../support/describe.js';
import { isPathWithin } from '../files.js';
import { Config } from '../json.js';

const maxShards = 10_000;

/** The keys in each shard. A shard's path is relative to the index. */
export async function readShardIndex(path: string): Promise<Map<string, string[]>> {
  const index = await Config.read(path);
  if (!index.has('weight_map')) throw index.error('is not an index of shards: it has no weight_map');
  const shards = new Map<string, string[]>();
  for (const [key, shard] of Object.entries(index.object('weight_map').fields)) {
    if (typeof shard !== 'string' || !isPathWithin(shard)) {
      throw index.error(`the shard of "${key}" is ${describeValue(shard)}, not a file in the index's folder`);
    }
    getOrAdd(shards, shard, (): string[] => []).push(key);
  }
  if (shards.size > maxShards) throw index.error(`${shards.size} shards are over the limit of ${maxShards}`);
  return shards;
}
