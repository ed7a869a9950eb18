import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { ModelStats } from 'tracefuse/models';

export class Metrics {
  readonly registry = new Registry();

  readonly requestSeconds = new Histogram({
    name: 'http_request_duration_seconds',
    help: 'The time to answer a request.',
    labelNames: ['route', 'status'],
    registers: [this.registry],
  });

  readonly tokens = new Counter({
    name: 'embedding_tokens_total',
    help: 'Tokens of the texts that were embedded.',
    registers: [this.registry],
  });

  /** Reports a model's own totals, as they are at each scrape. */
  watch(stats: () => ModelStats): void {
    const total = (name: string, help: string, key: keyof ModelStats): void => {
      const counter: Counter = new Counter({
        name,
        help,
        registers: [this.registry],
        collect() {
          counter.reset();
          counter.inc(stats()[key]);
        },
      });
    };
    total('embedding_batches_total', 'Runs of the model.', 'calls');
    total('embedding_eager_runs_total', 'Runs on the slower prebuilt kernels.', 'eagerRuns');
    total('embedding_refused_total', 'Requests that met a full queue.', 'refusedCalls');
    const pending: Gauge = new Gauge({
      name: 'embedding_pending_requests',
      help: 'Requests that wait or run.',
      registers: [this.registry],
      collect: () => pending.set(stats().pendingCalls),
    });
  }
}
