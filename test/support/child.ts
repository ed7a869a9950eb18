import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Child processes load the built package, as users do. */
export const packageUrl = new URL('../../dist/index.js', import.meta.url).href;

/** A new folder, which goes with the tests' kernel cache. */
export const scratchFolder = () => mkdtempSync(join(process.env.TRACEFUSE_CACHE ?? '.', 'scratch-'));

/** The path of a new shell script, to stand in for a compiler. */
export function script(text: string) {
  const path = join(scratchFolder(), 'my compiler');
  writeFileSync(path, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return path;
}

/** Runs module source in a new process, with the package as `tf`. */
export function inChild(source: string, env: NodeJS.ProcessEnv = {}) {
  const args = [
    '--expose-gc',
    '--input-type=module',
    '-e',
    `import * as tf from ${JSON.stringify(packageUrl)};\n${source}`,
  ];
  return new Promise<{ status: unknown; stdout: string; stderr: string }>((resolve) => {
    execFile(process.execPath, args, { env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve({ status: error ? (error.signal ?? error.code) : 0, stdout, stderr }),
    );
  });
}

/** What such a process prints, as JSON, with its warnings. It must end well. */
export async function resultOfChild<T>(source: string, env?: NodeJS.ProcessEnv) {
  const { status, stdout, stderr } = await inChild(source, env);
  assert.equal(status, 0, stderr);
  return { ...(JSON.parse(stdout) as T), warnings: stderr.match(/TracefuseWarning: .*/g) ?? [] };
}
