/** The command line. */
import { parseArgs } from 'node:util';

const flags = {
  clients: { type: 'string', default: '32' },
  minutes: { type: 'string', default: '10' },
  rounds: { type: 'string', default: '9' },
  requests: { type: 'string', default: '300' },
  reloads: { type: 'string', default: '100' },
  threads: { type: 'string', default: '2' },
} as const;

export type Options = Readonly<Record<keyof typeof flags, number>>;

export const usage = `Usage: npm run bench:service -- soak|mixed|throughput|reloads|start [flags]
  --clients=n   for soak, mixed and throughput (default ${flags.clients.default})
  --minutes=x   for soak and mixed (default ${flags.minutes.default})
  --rounds=n    for throughput and start (default ${flags.rounds.default})
  --requests=n  in each turn of throughput (default ${flags.requests.default})
  --reloads=n   for reloads (default ${flags.reloads.default})
  --threads=n   compute threads for each contender (default ${flags.threads.default})`;

export function parseOptions(args: string[]): { commands: string[]; options: Options } {
  const { values, positionals } = parseArgs({ args, options: flags, allowPositionals: true });
  const numbers = Object.entries(values).map(([flag, text]) => {
    const [kind, pattern] = flag === 'minutes' ? ['number', /^\d*\.?\d+$/] : ['whole number', /^\d+$/];
    if (pattern.test(text) && Number(text) > 0) return [flag, Number(text)];
    throw new Error(`--${flag} must be a positive ${kind}, not '${text}'`);
  });
  return { commands: positionals, options: Object.fromEntries(numbers) as Options };
}
