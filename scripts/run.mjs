import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

const nodePrefix = dirname(dirname(process.execPath));

/** The folder whose include/node fits the running Node. With it, no headers have to be downloaded. */
export const nodeDir = existsSync(join(nodePrefix, 'include', 'node', 'node_api.h')) ? nodePrefix : undefined;

export const gypEnvironment = { JOBS: String(availableParallelism()), ...(nodeDir && { npm_config_nodedir: nodeDir }) };

/** Runs a program, by default in the project's root, and exits if it fails. A quiet one prints only then. */
export function run(program, args, { cwd = root, env = {}, quiet = false } = {}) {
  const PATH = [join(root, 'node_modules', '.bin'), process.env.PATH].join(delimiter);
  const { status, error, stdout, stderr } = spawnSync(program, args, {
    cwd,
    env: { ...process.env, PATH, ...env },
    stdio: quiet ? 'pipe' : 'inherit',
    encoding: 'utf8',
    maxBuffer: 1 << 28,
  });
  if (status === 0) return stdout;
  console.error(
    `${stdout ?? ''}${stderr ?? ''}${program} ${args.join(' ')} failed: ${error?.message ?? `status ${status}`}`,
  );
  return process.exit(status ?? 1);
}
