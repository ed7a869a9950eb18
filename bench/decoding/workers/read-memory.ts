/** Lets ../read-memory.cc take turns with the contenders. Its "version" is the way of reading that it found fastest. */
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { LoadRequest } from '../../protocol.js';
import { type Call, type Runner, serve } from '../../workers/serve.js';
import { asResult } from './tokens.js';

interface Settings {
  readonly bufferBytes: number;
  readonly bytesPerRead: number;
}

async function load({ path, threads, settings }: LoadRequest<Settings>): Promise<Runner> {
  const reader = spawn(path, [threads, settings.bufferBytes].map(String), { stdio: ['pipe', 'pipe', 'inherit'] });
  process.stdin.once('end', () => reader.stdin.end());
  const lines = createInterface({ input: reader.stdout })[Symbol.asyncIterator]();
  async function nextLine(): Promise<string> {
    const line = await lines.next();
    if (line.done) throw new Error(`${path} has ended`);
    return line.value;
  }
  const read: Call = async () => {
    reader.stdin.write(`${settings.bytesPerRead}\n`);
    await nextLine();
    return asResult(() => []);
  };
  return { version: await nextLine(), bind: () => read };
}

await serve(load);
