/** A contender's child process, and the protocol's asking side. */
import { type ChildProcess, spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import type { Contender } from './contenders.js';
import type { Case, Model } from './models.js';
import { benchFolder } from './paths.js';
import { type Operation, type Operations, type Reply, replyDescriptor } from './protocol.js';
import type { Entrant } from './results.js';

export class ContenderProcess {
  #loaded: Reply<'load'> = { version: '' };
  readonly #child: ChildProcess;
  readonly #replies: AsyncIterator<string>;
  /** Resolves with how the process ended. */
  readonly #ended: Promise<string>;

  /** `cacheFolder` is where the contender keeps everything that it compiles. */
  constructor(
    readonly contender: Contender,
    readonly threads: number,
    readonly cacheFolder: string,
  ) {
    mkdirSync(cacheFolder, { recursive: true, mode: 0o700 });
    const [command, ...args] = contender.command();
    this.#child = spawn(command, args, {
      cwd: dirname(benchFolder),
      env: { ...process.env, ...contender.env(threads, cacheFolder) },
      // Whatever it prints goes to standard error, clear of the report.
      stdio: ['pipe', process.stderr, process.stderr, 'pipe'],
    });
    this.#ended = new Promise((resolve) => {
      this.#child.once('error', (error) => resolve(error.message));
      this.#child.once('exit', (status, signal) => resolve(signal ?? `status ${status}`));
    });
    // A write to a process that has died is reported by `ask`, as the missing reply.
    this.#child.stdin?.on('error', () => {});
    this.#replies = createInterface({ input: this.#child.stdio[replyDescriptor] as Readable })[Symbol.asyncIterator]();
  }

  get entrant(): Entrant {
    const { contender, threads } = this;
    return { contender: contender.name, role: contender.role, ...this.#loaded, threads };
  }

  async ask<Op extends Operation>(op: Op, request: Operations[Op]['request']): Promise<Reply<Op>> {
    this.#child.stdin?.write(`${JSON.stringify({ op, ...request })}\n`);
    const line = await this.#replies.next();
    if (line.done) throw new Error(`${this.contender.name} ended during '${op}': ${await this.#ended}`);
    return JSON.parse(line.value) as Reply<Op>;
  }

  async load(model: Model): Promise<void> {
    const { contender, threads } = this;
    const request = {
      kind: model.kind,
      path: contender.modelPath(model),
      threads,
      settings: contender.settings(model),
    };
    this.#loaded = await this.ask('load', request);
  }

  /** Makes the cases ready to be timed, and returns the seconds from the first call until their kernels were ready. */
  async prepare(model: Model, cases: readonly Case[]): Promise<number> {
    const primer: Case[] =
      this.contender.symbolicSizes && model.primer ? [{ name: 'primer', inputs: model.primer }] : [];
    let seconds = 0;
    for (const { name, inputs, held, unread, transfer } of [...primer, ...cases]) {
      seconds += (await this.ask('prepare', { name, inputs, passing: { held, unread, transfer } })).seconds;
    }
    return seconds;
  }

  async stop(): Promise<void> {
    this.#child.stdin?.end();
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), 5000);
    await this.#ended;
    clearTimeout(timer);
  }
}
