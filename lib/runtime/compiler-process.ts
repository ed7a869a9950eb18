// One run of the C++ compiler, under a time limit.
import { join } from 'node:path';
import { getSystemErrorName } from 'node:util';
import { warnOnce } from '../support/log.js';
import { native, watch } from './addon.js';
import type { ProcessResult } from './addon.js';
import { withBuildFolder } from './build-folder.js';
import { disk, effect } from './io-task.js';
import type { IoTask } from './io-task.js';
import { compilerArguments, NoCompilerError } from './toolchain.js';

/** The compiler rejects the source or its arguments, and would do so again. */
export class CompileError extends Error {}

export class CompileTimeoutError extends Error {}

/** How compilers and linkers say that the machine was at fault. */
const shortOfResources =
  /killed|terminated|signal|memory|no space|quota|too large|too many open|temporarily|input\/output|internal compiler/i;

const transientStartErrors = ['EAGAIN', 'ENOMEM', 'EMFILE', 'ENFILE', 'ETXTBSY'];

const running = new Set<number>();

function stopAll(): void {
  for (const child of running) native().engine.stopProcess(child);
}

/** Gives nothing if the process still runs after `ms`. */
function waitForExit(child: number, ms: number): IoTask<ProcessResult | undefined> {
  const { engine } = native();
  return effect(
    () => engine.processResult(child, Math.ceil(ms)),
    () =>
      new Promise((resolve) => {
        const check = (isLate = false): boolean => {
          const result = engine.processResult(child, 0);
          if (result === undefined && !isLate) return false;
          clearTimeout(timer);
          unwatch();
          resolve(result);
          return true;
        };
        const timer = setTimeout(check, ms, true);
        const unwatch = watch(check);
        check();
      }),
  );
}

function warnWhileWaiting(message: string): IoTask {
  // `process.emitWarning` would wait for the event loop.
  const warning = Object.assign(new Error(message), { name: 'TracefuseWarning' });
  return effect(
    () => void process.emit('warning', warning),
    () => Promise.resolve(warnOnce(message)),
  );
}

function* run(command: readonly string[], variables: NodeJS.ProcessEnv, timeoutMs: number): IoTask<ProcessResult> {
  const { engine } = native();
  const [program] = command;
  const environment = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  const child = engine.startProcess(command, environment);
  // Ahead of the removal of its folder.
  if (running.size === 0) process.prependOnceListener('exit', stopAll);
  running.add(child);
  try {
    const quietMs = timeoutMs / 4;
    let result = yield* waitForExit(child, quietMs);
    if (result !== undefined) return result;
    const limit = `${timeoutMs / 1000} s (TRACEFUSE_COMPILE_TIMEOUT)`;
    yield* warnWhileWaiting(
      `${program} has been compiling for ${quietMs / 1000} s, and will be stopped after ${limit}.`,
    );
    result = yield* waitForExit(child, timeoutMs - quietMs);
    if (result !== undefined) return result;
    throw new CompileTimeoutError(`${program} was stopped after ${limit}`);
  } finally {
    engine.stopProcess(child);
    running.delete(child);
    if (running.size === 0) process.off('exit', stopAll);
  }
}

function failureOf(program: string, { startError, status, output }: ProcessResult, folder: string): Error {
  if (startError !== 0) {
    const code = getSystemErrorName(-startError);
    const cause = `${program} cannot be started (${code})`;
    return transientStartErrors.includes(code) ? new Error(cause) : new NoCompilerError(cause);
  }
  const words = output.replaceAll(folder, '.');
  const complaint = /^.*error.*$/m.exec(words)?.[0];
  const message = `${program} ended with status ${status}: ${complaint ?? words.trim().slice(0, 300)}`;
  const isFinal = status < 128 && complaint !== undefined && !shortOfResources.test(words);
  return isFinal ? new CompileError(message) : new Error(message);
}

/** Builds in a temporary folder under `parent`, and returns the shared library's bytes. */
export function buildLibrary(
  compiler: readonly string[],
  source: string,
  parent: string,
  timeoutMs: number,
  instructionSet: string = native().instructionSet,
): IoTask<Uint8Array> {
  return withBuildFolder(parent, function* (folder) {
    const [sourcePath, library] = [join(folder, 'kernels.cc'), join(folder, 'kernels.so')];
    yield* disk.write(sourcePath, source);
    const command = [...compiler, ...compilerArguments(sourcePath, library, instructionSet)];
    // The compiler's own temporary files then go when the folder does, even if it is killed. Its words are in English.
    const result = yield* run(command, { ...process.env, TMPDIR: folder, LC_ALL: 'C' }, timeoutMs);
    if (result.startError !== 0 || result.status !== 0) throw failureOf(compiler[0], result, folder);
    return yield* disk.read(library);
  });
}
