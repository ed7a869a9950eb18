import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { GeneratorStats } from '../models/index.js';
import type { Metrics as RuntimeMetrics } from '../observe/index.js';
import type { Entry } from './catalog.js';

type Reading = readonly [labels: Record<string, string>, value: number];

/** A name that ends in `_total` is a counter's. A model that lacks a figure reports none. */
const modelFigures: readonly (readonly [name: string, figure: keyof GeneratorStats, help: string])[] = [
  ['tracefuse_batches_total', 'calls', 'Batches or steps that the model has run.'],
  ['tracefuse_eager_runs_total', 'eagerRuns', 'Runs on the slower prebuilt kernels.'],
  ['tracefuse_refused_total', 'refusedCalls', 'Calls that met a full queue.'],
  ['tracefuse_pending_requests', 'pendingCalls', 'Calls that wait or run.'],
  ['tracefuse_cached_tokens_total', 'cachedTokens', 'Tokens of prompts that were found in the cache.'],
  ['tracefuse_preemptions_total', 'preemptions', 'Calls that gave up their part of a full cache.'],
  ['tracefuse_cache_bytes', 'cacheBytes', 'The size of the cache of keys and values.'],
  ['tracefuse_held_cache_bytes', 'heldCacheBytes', 'The part of the cache that running calls hold.'],
];

export class Metrics {
  readonly registry = new Registry();

  readonly requestSeconds = new Histogram({
    name: 'http_request_duration_seconds',
    help: 'The time to answer a request.',
    labelNames: ['route', 'status'],
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300],
    registers: [this.registry],
  });

  readonly tokens = new Counter({
    name: 'tracefuse_tokens_total',
    help: 'Tokens that embedders and generators have read and written.',
    labelNames: ['model', 'direction'],
    registers: [this.registry],
  });

  constructor(entries: () => readonly Entry[], bytesInFlight: () => number) {
    this.watch('http_bytes_in_flight', 'Bytes that unfinished requests hold.', () => [[{}, bytesInFlight()]]);
    for (const [name, figure, help] of modelFigures) {
      this.watch(name, help, () =>
        entries().flatMap(({ name: model, stats }): Reading[] => {
          const value = (stats?.() as Partial<GeneratorStats> | undefined)?.[figure];
          return value === undefined ? [] : [[{ model }, value]];
        }),
      );
    }
  }

  /** Adds the figures of the whole process. */
  watchProcess(runtime: () => RuntimeMetrics): void {
    collectDefaultMetrics({ register: this.registry });
    this.watch('tracefuse_run_seconds_total', 'Time spent computing.', () => [[{}, runtime().queue.runSeconds]]);
    this.watch('tracefuse_working_bytes', 'Memory for intermediate results.', () => [[{}, runtime().bytes.working]]);
  }

  /** It is read at each scrape. */
  private watch(name: string, help: string, read: () => readonly Reading[]): void {
    const collect = (): void => {
      metric.reset();
      for (const [labels, value] of read()) metric.inc(labels, value);
    };
    const settings = { name, help, labelNames: ['model'], registers: [this.registry], collect };
    const metric: Pick<Gauge, 'reset'> & { inc(labels: Reading[0], value: number): void } = name.endsWith('_total')
      ? new Counter(settings)
      : new Gauge(settings);
  }
}
