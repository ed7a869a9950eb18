/** A server in a process of its own, with programs/probe.ts inside. */
import { type ChildProcess, fork } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { benchFolder } from '../paths.js';
import type { PeerServerSettings } from './programs/peer-server.js';
import type { Sample } from './programs/probe.js';
import { modelOnHub, program } from './setup.js';
import { modelName } from './workload.js';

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
  readonly pid: number;
  ask(message: 'sample' | 'reset'): Promise<Sample>;
  stop(): void;
}

async function startProcess(path: string, args: string[], env: NodeJS.ProcessEnv): Promise<ServerProcess> {
  const child = fork(path, args, {
    env: { ...env, TRACEFUSE_API_KEY: undefined },
    execArgv: ['--import', program('probe')],
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  });
  function ask(message: 'sample' | 'reset'): Promise<Sample> {
    child.send(message, () => {});
    return nextMessage<Sample>(child);
  }
  for await (const line of createInterface(child.stdout as Readable)) {
    if (!line.startsWith('Ready on ')) continue;
    await ask('reset');
    return { port: Number(line.split(':').at(-1)), pid: child.pid as number, ask, stop: () => child.kill() };
  }
  throw new Error('a server ended before it was ready');
}

/** `tracefuse serve`, with the embedder and any further options. */
export async function startServer(env: NodeJS.ProcessEnv, options: string[] = []): Promise<ServerProcess> {
  const args = ['serve', '--port', '0', '--model', `${modelName}=${modelOnHub()}`, ...options];
  const server = await startProcess(join(benchFolder, '..', 'dist', 'cli', 'main.js'), args, env);
  const metrics = await (await fetch(`http://127.0.0.1:${server.port}/metrics`)).text();
  if (!/^tracefuse_eager_runs_total\S* [1-9]/m.test(metrics)) return server;
  server.stop();
  throw new Error('the server ran without compiled kernels');
}

export function startPeerServer(settings: PeerServerSettings, env: NodeJS.ProcessEnv): Promise<ServerProcess> {
  return startProcess(program('peer-server'), [JSON.stringify(settings)], env);
}
