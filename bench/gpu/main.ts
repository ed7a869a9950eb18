/** Times compiled models on a GPU beside PyTorch, in turns. On the stand-ins it is a rehearsal, and prints no time. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { compile, loadSafetensors, type Tensor } from 'tracefuse';
import { loadEmbedder } from 'tracefuse/models';
import { tolerance } from '../compare.js';
import { summarise } from '../timing.js';
import { NormGate } from '../workers/small-models.js';
import { Peer, type PeerFacts } from './peer.js';

type Forward = (first: Tensor, second: Tensor) => Tensor;
type Timer = (calls: number) => number | Promise<number>;

const device = 'cuda';
const rehearsing = process.env.STANDIN_CACHE !== undefined;
const rounds = rehearsing ? 1 : 15;
const sampleMs = rehearsing ? 0 : 40;

const loaders = {
  async minilm(folder: string): Promise<Forward> {
    const { encoder } = (await loadEmbedder(folder, { device })).module;
    return (ids, mask) => encoder.forward(ids, mask);
  },
  async 'norm-gate'(folder: string): Promise<Forward> {
    const model = new NormGate();
    model.loadStateDict(await loadSafetensors(join(folder, 'model.safetensors')));
    return model.to(device).forward.bind(model);
  },
};

type Case = readonly [kind: keyof typeof loaders, rows: number, columns: number];

/** The last is several times as large as a GPU's cache. */
const timedCases: Case[] = [
  ['minilm', 1, 16],
  ['minilm', 32, 128],
  ['minilm', 256, 128],
  ['norm-gate', 2048, 1024],
  ['norm-gate', 32768, 1024],
];
const rehearsedCases: Case[] = [
  ['minilm', 2, 8],
  ['norm-gate', 16, 1024],
];

/** Throws unless the result is PyTorch's. */
async function ourTimer(kind: Case[0], folder: string): Promise<Timer> {
  const forward = compile(await loaders[kind](folder), { background: false, fullgraph: true });
  const saved = await loadSafetensors(join(folder, 'case.bin'));
  const [first, second] = [saved.first.to(device), saved.second.to(device)];
  const difference = Number(forward(first, second).to('cpu').sub(saved.expected).abs().amax().item());
  if (!(difference <= tolerance)) throw new Error(`the result differs from PyTorch's by ${difference}`);
  return (calls) => {
    const start = performance.now();
    for (let call = 1; call < calls; call++) forward(first, second);
    forward(first, second).flatten().slice(0, 0, 1).item();
    return (performance.now() - start) / calls;
  };
}

async function measure(ours: Timer, peer: Peer, { contenders }: PeerFacts): Promise<string> {
  const names = ['tracefuse', ...contenders];
  const timers: Timer[] = [ours, ...contenders.map((name) => (calls: number) => peer.time(name, calls))];
  const samples = timers.map((): number[] => []);
  // Each sample gives the next its number of calls. The first three rounds only warm up.
  for (let round = 0; round < (rehearsing ? 0 : 3) + rounds; round++) {
    for (const [at, timer] of timers.entries()) {
      samples[at].push(await timer(Math.max(1, Math.round(sampleMs / (samples[at].at(-1) ?? Infinity)))));
    }
  }
  if (rehearsing) return `  equals PyTorch. Rehearsed ${names.join('; ')}`;
  const timings = samples.map((all) => summarise(all.slice(-rounds)));
  const [own, ...others] = timings.map(({ medianMs }) => medianMs);
  const lines = timings.map(
    ({ medianMs, spread }, at) =>
      `  ${names[at].padEnd(28)}${medianMs.toFixed(4)} ms, spread ${(100 * spread).toFixed(1)}%`,
  );
  return [...lines, `  ${(Math.min(...others) / own).toFixed(2)} times as fast as the fastest peer`].join('\n');
}

const scratch = mkdtempSync(join(tmpdir(), 'tracefuse-gpu-'));
const runs = (rehearsing ? rehearsedCases : timedCases).map(([kind, rows, columns]) => {
  const folder = mkdtempSync(join(scratch, kind));
  const peer = new Peer([kind, `${rows}`, `${columns}`, folder, rehearsing ? 'cpu' : device]);
  return { kind, name: `${kind} ${rows}x${columns}`, folder, peer, prepared: peer.prepared() };
});

// Nothing is timed while another process compiles.
await Promise.allSettled(runs.map(({ prepared }) => prepared));
for (const { kind, name, folder, peer, prepared } of runs) {
  try {
    const facts = await prepared;
    console.log(`${name}, float32, ${rehearsing ? 'with no GPU' : `on ${facts.gpu}`}, PyTorch ${facts.version}`);
    console.log(await measure(await ourTimer(kind, folder), peer, facts));
  } catch (error) {
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  }
  peer.stop();
}
rmSync(scratch, { recursive: true });
