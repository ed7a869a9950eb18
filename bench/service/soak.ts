/** One server under steady load for minutes: errors, wrong vectors, memory and the event loop's delay. */
import { setTimeout } from 'node:timers/promises';
import { change, mean, median, megabytes, quantile, verdict } from './figures.js';
import { sendLoad, Tally } from './load.js';
import type { Options } from './options.js';
import { referenceVectors } from './reference.js';
import { type ServerProcess, startServer } from './server-process.js';
import { environmentOf } from './setup.js';
import { texts } from './workload.js';

const samplesPerPeriod = 60;

/** Prints a line for each period, and returns its mean RSS. */
async function watch(server: ServerProcess, tally: Tally, periods: number, periodMs: number): Promise<number[]> {
  const means: number[] = [];
  const start = performance.now();
  for (let period = 0; period < periods; period++) {
    const [samples, tokensBefore]: [number[], number] = [[], tally.tokens];
    while (samples.length < samplesPerPeriod) {
      const due = start + (period + (samples.length + 1) / samplesPerPeriod) * periodMs;
      await setTimeout(Math.max(0, due - performance.now()));
      samples.push((await server.ask('sample')).rssBytes);
    }
    means.push(mean(samples));
    const rss = `RSS ${megabytes(means[period])} (${change(means[period], means[0])}), at most ${megabytes(Math.max(...samples))}`;
    const rate = (((tally.tokens - tokensBefore) / periodMs) * 1000).toFixed(0);
    console.log(`${(((period + 1) * periodMs) / 1000).toFixed(0).padStart(5)} s: ${rss}, ${rate} tokens/s`);
  }
  return means;
}

export async function soak({ clients, minutes, threads }: Options): Promise<void> {
  const tally = new Tally(await referenceVectors(texts));
  const server = await startServer(environmentOf('tracefuse', threads), ['--max-queue', String(clients)]);
  // A period is a minute. A trial that is too short for two has two shorter ones.
  const periods = Math.max(2, Math.round(minutes));
  const seconds = minutes * 60;
  const end = performance.now() + seconds * 1000;
  try {
    const [means] = await Promise.all([
      watch(server, tally, periods, (seconds * 1000) / periods),
      sendLoad(server.port, clients, tally, () => performance.now() < end),
    ]);
    const { delayMs } = await server.ask('sample');
    const { latenciesMs, errors, wrongVectors } = tally;
    const rates = { requests: latenciesMs.length, texts: tally.texts, tokens: tally.tokens };
    const perSecond = Object.entries(rates).map(([name, count]) => `${(count / seconds).toFixed(0)} ${name}/s`);
    const latency = `${median(latenciesMs).toFixed(0)} ms, p99 ${quantile(latenciesMs, 0.99).toFixed(0)} ms`;
    console.log(`${clients} clients: ${perSecond.join(', ')}. Latency: median ${latency}`);
    verdict(errors + wrongVectors === 0, `${errors} errors, ${wrongVectors} wrong vectors in ${tally.texts}`, 'none');
    const peak = Math.max(...means);
    verdict(peak <= 1.1 * means[0], `RSS at most ${change(peak, means[0])} on the first period's`, '10%');
    const delay = `event-loop delay ${delayMs.p99.toFixed(1)} ms at p99, at most ${delayMs.max.toFixed(1)} ms`;
    verdict(delayMs.p99 < 20, delay, 'under 20 ms at p99');
  } finally {
    server.stop();
  }
}
