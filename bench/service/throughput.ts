/** The same service on each library, in turns, on the same requests. */
import { setTimeout } from 'node:timers/promises';
import { median, quantile, verdict } from './figures.js';
import { sendLoad, Tally } from './load.js';
import type { Options } from './options.js';
import { referenceVectors } from './reference.js';
import { type ServerProcess, startPeerServer, startServer } from './server-process.js';
import { environmentOf, modelOnHub, peerNames, peerSettings } from './setup.js';
import { texts } from './workload.js';

/** Long enough for the last contender's threads to stop spinning. */
const pauseMs = 100;

interface Entrant {
  readonly name: string;
  readonly server: ServerProcess;
  readonly tally: Tally;
  readonly tokensPerSecond: number[];
  readonly delaysMs: number[];
}

async function takeTurn(
  { server, tally, tokensPerSecond, delaysMs }: Entrant,
  { clients, requests }: Options,
): Promise<void> {
  await setTimeout(pauseMs);
  await server.ask('reset');
  const [tokensBefore, start] = [tally.tokens, performance.now()];
  await sendLoad(server.port, clients, tally, (sent) => sent < requests);
  tokensPerSecond.push(((tally.tokens - tokensBefore) / (performance.now() - start)) * 1000);
  delaysMs.push((await server.ask('sample')).delayMs.p99);
}

function report(entrants: readonly Entrant[]): void {
  const rows = entrants.map(({ name, tally: { latenciesMs }, tokensPerSecond, delaysMs }) => {
    const figures = {
      'tokens/s': median(tokensPerSecond),
      least: Math.min(...tokensPerSecond),
      most: Math.max(...tokensPerSecond),
      'latency ms': median(latenciesMs),
      'latency p99': quantile(latenciesMs, 0.99),
      'loop delay p99': median(delaysMs),
    };
    return [name, Object.fromEntries(Object.entries(figures).map(([key, value]) => [key, Math.round(value)]))];
  });
  console.table(Object.fromEntries(rows));
  const faults = entrants.reduce((sum, { tally }) => sum + tally.errors + tally.wrongVectors, 0);
  verdict(faults === 0, `${faults} errors and wrong vectors`, 'none');
  const [subject, ...peers] = entrants;
  const [fastest] = peers.toSorted((a, b) => median(b.tokensPerSecond) - median(a.tokensPerSecond));
  const ratio = median(subject.tokensPerSecond.map((rate, round) => rate / fastest.tokensPerSecond[round]));
  verdict(ratio >= 1.3, `tracefuse has ${ratio.toFixed(2)}x the throughput of ${fastest.name}`, '1.3x');
}

export async function throughput(options: Options): Promise<void> {
  const { clients, requests, rounds, threads } = options;
  const reference = await referenceVectors(texts);
  const entrants: Entrant[] = [];
  async function enter(name: string, server: ServerProcess): Promise<void> {
    entrants.push({ name, server, tally: new Tally(reference), tokensPerSecond: [], delaysMs: [] });
    await sendLoad(server.port, clients, new Tally(reference), (sent) => sent < requests / 3);
  }
  try {
    await enter('tracefuse', await startServer(environmentOf('tracefuse', threads), ['--max-queue', String(clients)]));
    for (const name of peerNames) {
      for (const joined of [false, true]) {
        const settings = { ...peerSettings(name, threads), model: modelOnHub(), joined };
        await enter(
          `${name}, ${joined ? 'joined' : 'per request'}`,
          await startPeerServer(settings, environmentOf(name, threads)),
        );
      }
    }
    for (let round = 0; round < rounds; round++) {
      for (const at of entrants.keys()) await takeTurn(entrants[(round + at) % entrants.length], options);
    }
    report(entrants);
  } finally {
    for (const { server } of entrants) server.stop();
  }
}
