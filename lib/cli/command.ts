import { parseArgs } from 'node:util';
import type { ParseArgsConfig } from 'node:util';
import { messageOf } from '../support/describe.js';

export interface Command {
  readonly summary: string;
  run(args: string[]): Promise<void>;
}

/** The command line itself is wrong. */
export class UsageError extends Error {}

export function parseCommandLine<Options extends ParseArgsConfig['options']>(
  args: string[],
  options: Options,
): ReturnType<typeof parseArgs<{ options: Options; allowPositionals: true }>> {
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch (cause) {
    throw new UsageError(messageOf(cause), { cause });
  }
}
