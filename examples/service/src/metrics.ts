import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { metrics } from 'tracefuse';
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

  /** Reports the figures that the model and the library keep, as they are at each scrape. */
  watch(model: () => ModelStats, library: typeof metrics): void {
    this.#total('embedding_batches_total', 'Runs of the model.', () => model().calls);
    this.#total('embedding_eager_runs_total', 'Runs on the slower prebuilt kernels.', () => model().eagerRuns);
    this.#total('embedding_refused_total', 'Requests that met a full queue.', () => model().refusedCalls);
    this.#level('embedding_pending_requests', 'Requests that wait or run.', () => model().pendingCalls);
    this.#total('tracefuse_run_seconds_total', 'Time spent computing.', () => library().queue.runSeconds);
    this.#level('tracefuse_working_bytes', 'Memory for intermediate results.', () => library().bytes.working);
  }

  #total(name: string, help: string, read: () => number): void {
    const collect = (): void => {
      counter.reset();
      counter.inc(read());
    };
    const counter = new Counter({ name, help, registers: [this.registry], collect });
  }

  #level(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({ name, help, registers: [this.registry], collect: () => gauge.set(read()) });
  }
}
