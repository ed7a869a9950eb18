import { writeFile } from 'node:fs/promises';
import { getOrAdd } from '../support/collections.js';

export interface TimedLaunch {
  /** A prebuilt kernel's name, or a generated one's in its graph's source. */
  readonly name: string;
  /** The ops that it stands for. None in an eager run. */
  readonly ops: readonly string[];
  /** Which of the call's runs it belongs to. A run is one graph, or one eager op. */
  readonly run: number;
  /** How often it ran, which is more than once in a loop. The figures below are of all those together. */
  readonly rounds: number;
  /** From the start of the first run. */
  readonly startMs: number;
  readonly ms: number;
  readonly flops: number;
  readonly bytes: number;
}

export interface ProfiledKernel {
  readonly name: string;
  readonly ops: readonly string[];
  readonly launches: number;
  /** Of all its launches together. */
  readonly ms: number;
  readonly gflopPerSecond: number;
  readonly gbPerSecond: number;
}

const maxOpsWidth = 70;

function sum(launches: readonly TimedLaunch[], field: 'rounds' | 'ms' | 'flops' | 'bytes'): number {
  return launches.reduce((total, launch) => total + launch[field], 0);
}

function summarise(launches: readonly TimedLaunch[]): ProfiledKernel {
  const [{ name, ops }, ms] = [launches[0], sum(launches, 'ms')];
  const billionsPerSecond = (count: number): number => (ms > 0 ? count / ms / 1e6 : 0);
  return {
    name,
    ops,
    launches: sum(launches, 'rounds'),
    ms,
    gflopPerSecond: billionsPerSecond(sum(launches, 'flops')),
    gbPerSecond: billionsPerSecond(sum(launches, 'bytes')),
  };
}

/** Views are many, and cost nothing. */
function describeOps(ops: readonly string[]): string {
  const text = [...new Set(ops)]
    .filter((op) => !['reshape', 'permute', 'expand', 'slice', 'unfold'].includes(op))
    .join(' ');
  return text.length > maxOpsWidth ? `${text.slice(0, maxOpsWidth - 1)}…` : text;
}

/** What `profile` measured. It prints as a table. */
export class Profile {
  /** The slowest first. */
  readonly kernels: readonly ProfiledKernel[];
  /** The time of all launches together. */
  readonly kernelMs: number;
  /** In the order in which they ran. */
  readonly launches: readonly TimedLaunch[];
  /** From the call until its last launch has been seen to finish. */
  readonly wallMs: number;

  /** @internal */
  constructor(launches: readonly TimedLaunch[], wallMs: number) {
    const groups = new Map<string, TimedLaunch[]>();
    for (const launch of launches) getOrAdd(groups, `${launch.name} ${launch.ops.join()}`, () => []).push(launch);
    this.launches = launches;
    this.wallMs = wallMs;
    this.kernels = [...groups.values()].map(summarise).sort((a, b) => b.ms - a.ms);
    this.kernelMs = sum(launches, 'ms');
  }

  toString(): string {
    const rows = [
      ['kernel', 'launches', 'ms', 'share', 'GFLOP/s', 'GB/s', 'ops'],
      ...this.kernels.map(({ name, launches, ms, gflopPerSecond, gbPerSecond, ops }) => [
        name,
        String(launches),
        ms.toFixed(3),
        `${((100 * ms) / (this.kernelMs || 1)).toFixed(1)}%`,
        gflopPerSecond.toFixed(1),
        gbPerSecond.toFixed(1),
        describeOps(ops),
      ]),
    ];
    const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
    const pad = (cell: string, column: number): string =>
      column === 0 || column === widths.length - 1 ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
    const total = `${this.kernelMs.toFixed(3)} ms in kernels, of ${this.wallMs.toFixed(3)} ms in all`;
    return [...rows.map((row) => row.map(pad).join('  ').trimEnd()), total].join('\n');
  }

  /** JSON for ui.perfetto.dev or chrome://tracing: each run, with its launches under it. */
  toChromeTrace(): string {
    const span = (name: string, startMs: number, ms: number, args: object): object => ({
      name,
      ph: 'X',
      pid: 1,
      tid: 1,
      ts: startMs * 1000,
      dur: ms * 1000,
      args,
    });
    const runs = new Map<number, TimedLaunch[]>();
    for (const launch of this.launches) getOrAdd(runs, launch.run, () => []).push(launch);
    const traceEvents = [...runs].flatMap(([run, launches]) => [
      span(`run ${run}`, launches[0].startMs, sum(launches, 'ms'), { launches: launches.length }),
      ...launches.map(({ name, ops, startMs, ms, flops, bytes }) =>
        span(describeOps(ops) || name, startMs, ms, { kernel: name, ops, flops, bytes }),
      ),
    ]);
    return JSON.stringify({ traceEvents, displayTimeUnit: 'ms' });
  }

  /** Writes the Chrome trace to a file. */
  save(path: string): Promise<void> {
    return writeFile(path, this.toChromeTrace());
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toString();
  }
}
