// One run of the C++ compiler, in a folder of its own that goes afterwards.
import { join } from 'node:path';
import { getSystemErrorName } from 'node:util';
import { native, watch } from './addon.js';
import type { ProcessResult } from './addon.js';
import { effect, ignoreErrors, disk, runSync } from './io-task.js';
import type { IoTask } from './io-task.js';
import { removeStaleTemporaries, temporaryName } from './temporary-files.js';
import { compilerArguments, NoCompilerError } from './toolchain.js';

const inUse = new Set<string>();
const recursively = { recursive: true, force: true };

function stopCompiling(): void {
  native().engine.stopProcesses();
  for (const folder of inUse) runSync(ignoreErrors(disk.remove(folder, recursively)));
}

function runProcess(command: readonly string[], variables: NodeJS.ProcessEnv): IoTask<ProcessResult> {
  const { engine } = native();
  const environment = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  const child = engine.startProcess(command, environment);
  return effect(
    () => engine.processResult(child, true) as ProcessResult,
    () =>
      new Promise((resolve) => {
        watch(() => {
          const result = engine.processResult(child, false);
          if (result !== undefined) resolve(result);
          return result !== undefined;
        });
      }),
  );
}

/** Runs `work` in a new folder under `parent`, which goes afterwards. */
export function* withBuildFolder<T>(parent: string, work: (folder: string) => IoTask<T>): IoTask<T> {
  yield* removeStaleTemporaries(parent);
  const folder = join(parent, temporaryName('build'));
  if (inUse.size === 0) process.once('exit', stopCompiling);
  inUse.add(folder);
  try {
    yield* disk.mkdir(folder, { mode: 0o700 });
    return yield* work(folder);
  } finally {
    yield* ignoreErrors(disk.remove(folder, recursively));
    inUse.delete(folder);
    if (inUse.size === 0) process.off('exit', stopCompiling);
  }
}

/** Returns the library's path. */
export function* buildLibrary(compiler: readonly string[], source: string, folder: string): IoTask<string> {
  const [sourcePath, library] = [join(folder, 'kernels.cc'), join(folder, 'kernels.so')];
  yield* disk.write(sourcePath, source);
  const command = [...compiler, ...compilerArguments(sourcePath, library)];
  // The compiler's own temporary files then go when the folder does, even if it is killed.
  const { startError, status, output } = yield* runProcess(command, { ...process.env, TMPDIR: folder });
  const [program] = compiler;
  if (startError !== 0) throw new NoCompilerError(`${program} cannot be started (${getSystemErrorName(-startError)})`);
  if (status === 0) return library;
  const complaint = /^.*error.*$/m.exec(output)?.[0] ?? output.trim().slice(0, 300);
  throw new Error(`${program} ended with status ${status}: ${complaint.replaceAll(folder, '.')}`);
}
