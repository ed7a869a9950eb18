// What the commands that run a model share.
import type * as Models from '../models/index.js';
import type { Device } from '../tensor/index.js';
import { UsageError } from './command.js';
import { interruptibly } from './interrupt.js';
import { progressDisplay } from './progress.js';

export const modelOptions = {
  device: { type: 'string' },
  revision: { type: 'string' },
  offline: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

export const modelUsage = `      --device <name>    cpu, cuda or cuda:1 (cpu)
      --revision <name>  A branch, tag or commit of the model (main)
      --offline          Use only what is cached
  -h, --help             Show this`;

export async function loadModel<Model>(
  { model, device, revision, offline }: { model: string; device?: string; revision?: string; offline?: boolean },
  chooseLoader: (
    models: typeof Models,
  ) => (name: string, options: Models.HubOptions & { device?: Device }) => Promise<Model>,
): Promise<Model> {
  // Imported late, so that --help is quick, and a failure to load is reported like any other.
  const load = chooseLoader(await import('../models/index.js'));
  const progress = progressDisplay(process.stderr);
  return interruptibly((signal) =>
    load(model, {
      device: device as Device | undefined,
      revision,
      offline,
      signal,
      onProgress: progress.update,
    }).finally(() => progress.close()),
  );
}

export function parseTopK(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new UsageError(`--top-k takes a positive whole number, not "${text}"`);
  return Number(text);
}
