/** llama.cpp, as its server on a private socket. A call is one request, which takes no part from an earlier one. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Inputs, LoadRequest } from '../../protocol.js';
import { type Call, type Runner, serve } from '../../workers/serve.js';
import { asResult, type DecodingSettings, promptToken } from './tokens.js';

interface Settings extends DecodingSettings {
  /** The path of llama-server. */
  readonly server: string;
  readonly version: string;
}

const serverFlags = '--ctx-size 256 --parallel 1 --cache-ram 0 --poll 100 --no-ui --log-disable'.split(' ');

const folder = mkdtempSync(join(tmpdir(), 'llama-cpp-'));
const socketPath = join(folder, 'server.sock');
process.once('exit', () => rmSync(folder, { recursive: true, force: true }));

async function ask(path: string, body?: object): Promise<unknown> {
  const sent = request({ socketPath, path, method: body === undefined ? 'GET' : 'POST' }).end(JSON.stringify(body));
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  const answer = await json(response);
  if (response.statusCode !== 200) throw new Error(`llama-server answered ${JSON.stringify(answer)}`);
  return answer;
}

async function start(program: string, model: string, threads: number): Promise<void> {
  const args = ['--model', model, '--host', socketPath, '--threads', String(threads), ...serverFlags];
  const server = spawn(program, args, { stdio: ['ignore', 'ignore', 'inherit'] });
  server.unref();
  process.once('exit', () => server.kill());
  while ((await ask('/health').catch(() => undefined)) === undefined) {
    if ((server.exitCode ?? server.signalCode) !== null) throw new Error('llama-server ended before it was ready');
    await sleep(100);
  }
}

async function load({ path, threads, settings: { server, version, tokens } }: LoadRequest<Settings>): Promise<Runner> {
  await start(server, path, threads);

  function bind(inputs: Inputs): Call {
    const greedy = { samplers: ['top_k'], top_k: 1, temperature: 0, cache_prompt: false, return_tokens: true };
    const body = { prompt: [promptToken(inputs)], n_predict: tokens, ...greedy };
    return async () => {
      const made = ((await ask('/completion', body)) as { tokens: number[] }).tokens;
      if (made.length !== tokens) throw new Error(`the text ended after ${made.length} tokens`);
      return asResult(() => made);
    };
  }
  return { version, bind };
}

await serve(load);
