// Finds and loads the addon, or says what to do about it.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../support/describe.js';

/** A bundler that makes CommonJS leaves `import.meta` empty. */
export const packageRoot = import.meta.url ? fileURLToPath(new URL('../..', import.meta.url)) : '';

const buildAdvice = 'Run "npx tracefuse build", which needs a C++17 compiler, make and Python 3';

export function packageVersion(): string {
  try {
    const manifest = readFileSync(join(packageRoot, 'package.json'), 'utf8');
    const { name, version } = JSON.parse(manifest) as { name: string; version: string };
    if (name === 'tracefuse' && packageRoot !== '') return version;
  } catch {
    // The cause is the same as for another package's manifest.
  }
  throw new Error(
    'tracefuse cannot find its own files, as when it is bundled. Mark it as external (--external:tracefuse for ' +
      'esbuild), and install it beside the bundle.',
  );
}

export function checkPlatform(): void {
  if (process.platform !== 'win32') return;
  throw new Error('tracefuse does not run on Windows itself. Use WSL 2 or a Linux container.');
}

function describeLoadFailure(error: unknown): string {
  const [cause] = messageOf(error).split('\n');
  if (!cause.startsWith('No native build')) return cause;
  return `the package has no prebuilt one for it${cause.includes('libc=musl') ? ' with musl' : ''}`;
}

/** One that was built in the package's folder comes before a prebuilt one. */
export function loadAddonFile(): object {
  const version = packageVersion();
  checkPlatform();
  const require = createRequire(import.meta.url);
  const asked = process.env.TRACEFUSE_ADDON;
  const advice = asked ? 'TRACEFUSE_ADDON names it: correct or unset that' : buildAdvice;
  let path: string;
  let addon: { readonly version?: string; readonly Engine?: unknown };
  try {
    path = asked ? resolve(asked) : (require('node-gyp-build') as { path(root: string): string }).path(packageRoot);
    addon = require(path) as typeof addon;
  } catch (cause) {
    const problem = `tracefuse cannot load its native addon on ${process.platform}-${process.arch}`;
    throw new Error(`${problem}: ${describeLoadFailure(cause)}. ${advice}.`, { cause });
  }
  if (addon.version === version || addon.version === undefined) return addon;
  throw new Error(`tracefuse is version ${version}, but the addon ${path} is version ${addon.version}. ${advice}.`);
}
