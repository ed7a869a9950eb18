/** The harness's end of programs/server.ts. */
import { type ChildProcess, fork } from 'node:child_process';
import type { Sample, ServerSettings } from './programs/server.js';
import { program } from './setup.js';

function nextMessage<T>(child: ChildProcess): Promise<T> {
  return new Promise((resolve, reject) => {
    const ended = (): void => reject(new Error(`a server ended with ${child.signalCode ?? child.exitCode}`));
    if (!child.connected) return ended();
    child.once('exit', ended).once('message', (message) => {
      child.off('exit', ended);
      resolve(message as T);
    });
  });
}

export interface ServerProcess {
  readonly port: number;
  ask(message: 'sample' | 'reset'): Promise<Sample>;
  stop(): void;
}

export async function startServer(settings: ServerSettings, env: NodeJS.ProcessEnv): Promise<ServerProcess> {
  const child = fork(program('server'), [JSON.stringify(settings)], { env, execArgv: [] });
  return {
    port: await nextMessage<number>(child),
    ask(message) {
      child.send(message, () => {});
      return nextMessage<Sample>(child);
    },
    stop: () => child.kill(),
  };
}
