import { once } from 'node:events';
import { collectDefaultMetrics } from 'prom-client';
import { metrics } from 'tracefuse';
import { loadEmbedder } from 'tracefuse/models';
import { Service } from './service.js';
import { readSettings } from './settings.js';

const settings = readSettings(process.env);
const service = new Service(settings);
collectDefaultMetrics({ register: service.metrics.registry });

const shutdown = new AbortController();
const { signal } = shutdown;
for (const name of ['SIGTERM', 'SIGINT']) process.once(name, () => shutdown.abort());

await service.app.listen({ host: settings.host, port: settings.port });
try {
  const embedder = await loadEmbedder(settings.model, { maxQueue: settings.maxQueue, signal });
  await embedder.warmup({ signal });
  service.metrics.watch(() => embedder.stats(), metrics);
  service.model = embedder;
  service.app.log.info('Ready');
  if (!signal.aborted) await once(signal, 'abort');
} catch (error) {
  if (!signal.aborted) {
    service.app.log.fatal(error);
    process.exitCode = 1;
  }
}
await service.close();
