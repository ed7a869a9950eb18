/** The example service on either library. It tells its parent its port, and answers each message with a sample. */
import type { AddressInfo } from 'node:net';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { loadEmbedder, loadTokenizer } from 'tracefuse/models';
import { type Model, Service } from '../../../examples/service/src/service.js';
import { readSettings } from '../../../examples/service/src/settings.js';
import { modelName } from '../workload.js';
import { peerEmbedder } from './peer-embedder.js';
import { loadPeer, type PeerSettings } from './peer.js';

export interface ServerSettings {
  readonly model: string;
  readonly clients: number;
  readonly peer?: PeerSettings & { readonly joined: boolean };
}

export interface Sample {
  readonly rssBytes: number;
  /** Of the event loop, since the server was ready or was last told to 'reset'. */
  readonly delayMs: { readonly p99: number; readonly max: number };
}

const { model, clients, peer } = JSON.parse(process.argv[2]) as ServerSettings;

async function loadModel(): Promise<Model> {
  if (peer !== undefined) return peerEmbedder(await loadPeer(peer), await loadTokenizer(model), peer.joined);
  const embedder = await loadEmbedder(model, { maxQueue: clients });
  await embedder.warmup();
  if (embedder.stats().compiledRuns === 0) throw new Error('no kernels were compiled');
  return embedder;
}

const service = new Service(readSettings({ MODEL_NAME: modelName, LOG_LEVEL: 'error' }));
service.model = await loadModel();
await service.app.listen({ host: '127.0.0.1', port: 0 });

// It records the time between the ticks of a timer, so each figure includes this millisecond.
const delay = monitorEventLoopDelay({ resolution: 1 });
delay.enable();
process.on('message', (message) => {
  if (message === 'reset') delay.reset();
  const delayMs = { p99: delay.percentile(99) / 1e6, max: delay.max / 1e6 };
  process.send?.({ rssBytes: process.memoryUsage.rss(), delayMs } satisfies Sample);
});
process.on('disconnect', () => process.exit());
process.send?.((service.app.server.address() as AddressInfo).port);
