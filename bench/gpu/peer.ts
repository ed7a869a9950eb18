import { type ChildProcess, spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { benchFolder } from '../paths.js';
import { replyDescriptor } from '../protocol.js';

export interface PeerFacts {
  readonly version: string;
  readonly gpu: string;
  readonly contenders: readonly string[];
}

/** A process of pytorch.py. It begins to prepare at once. */
export class Peer {
  readonly #child: ChildProcess;
  readonly #replies: AsyncIterator<string>;

  constructor(args: readonly string[]) {
    this.#child = spawn('python3', [join(benchFolder, 'gpu', 'pytorch.py'), ...args], {
      env: { ...process.env, PYTHONPATH: [benchFolder, process.env.PYTHONPATH ?? []].flat().join(':') },
      stdio: ['pipe', process.stderr, process.stderr, 'pipe'],
    });
    this.#child.on('error', (error) => console.error(error.message));
    // A write to a process that has died is reported as the missing reply.
    this.#child.stdin?.on('error', () => {});
    this.#replies = createInterface({ input: this.#child.stdio[replyDescriptor] as Readable })[Symbol.asyncIterator]();
  }

  prepared(): Promise<PeerFacts> {
    return this.#reply();
  }

  /** The milliseconds of one of so many calls. */
  time(contender: string, calls: number): Promise<number> {
    this.#child.stdin?.write(`${JSON.stringify({ contender, calls })}\n`);
    return this.#reply();
  }

  stop(): void {
    this.#child.kill();
  }

  async #reply<T>(): Promise<T> {
    const line = await this.#replies.next();
    if (line.done) throw new Error('PyTorch ended with no reply. python3 needs torch, transformers and safetensors');
    return JSON.parse(line.value) as T;
  }
}
