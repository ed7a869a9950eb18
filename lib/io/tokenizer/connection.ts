// One run of the tokenizer process. The Rust library has a process to itself because a panic in it aborts, and both a
// model's files and a text can cause one.
import { existsSync, readSync, writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { native, packageRoot } from '../../runtime/addon.js';
import type { Sidecar } from '../../runtime/addon.js';
import { codeOf } from '../../support/describe.js';
import { findBinary } from './binding.js';
import { frame, MessageReader } from './protocol.js';
import type { Job, Message, Outcome } from './protocol.js';

/** The process ended before it answered. */
export class Crash extends Error {}

const nodeFlags = ['--expose-gc', '--v8-pool-size=1', '--max-semi-space-size=1'];

function environment(): string[] {
  // The application's preloaded modules and inspector are not for this process, nor are its secrets.
  const kept = Object.entries(process.env).filter(([name]) => /^(?:LD|DYLD)_LIBRARY_PATH$/.test(name));
  // A thread each for short texts, long ones and a synchronous caller. Without a threshold, glibc keeps freed blocks.
  const own = { UV_THREADPOOL_SIZE: '3', MALLOC_TRIM_THRESHOLD_: String(4 << 20), ELECTRON_RUN_AS_NODE: '1' };
  return [...kept, ...Object.entries(own)].map(([name, value]) => `${name}=${value}`);
}

function start(): Sidecar {
  const { Sidecar } = native().addon;
  // Its `execPath` would start the application again.
  if (process.getBuiltinModule('node:sea').isSea()) {
    throw new Error('tracefuse cannot tokenize in a single executable application: run it with node');
  }
  const program = join(packageRoot, 'dist', 'tokenizer-process.cjs');
  if (!existsSync(program)) throw new Error(`${program} is missing: install or build tracefuse again`);
  return new Sidecar([process.execPath, ...nodeFlags, program, findBinary(packageRoot)], environment());
}

/** A signal's handler interrupts a call that blocks. */
function uninterrupted(call: () => number): number {
  for (;;) {
    try {
      return call();
    } catch (error) {
      if (codeOf(error) !== 'EINTR') return 0;
    }
  }
}

export class Connection {
  /** The tokenizers that the process has made. */
  readonly known = new Set<number>();
  private readonly sidecar = start();
  private readonly socket = new Socket({ fd: this.sidecar.takeInput() }).unref();
  private readonly awaited = new Map<number, (reply: readonly Outcome[] | Crash) => void>();
  private readonly chunk = Buffer.allocUnsafeSlow(1 << 16);
  private serial = 0;
  private crash: Crash | undefined;

  constructor() {
    const reader = new MessageReader<Outcome>();
    this.socket.on('data', (chunk: Buffer) => {
      for (const { serial, items } of reader.push(chunk)) this.settle(serial, items);
    });
    for (const event of ['end', 'error']) this.socket.on(event, () => this.close());
  }

  get isOpen(): boolean {
    return this.crash === undefined;
  }

  /** Keeps this process alive until the reply has come. */
  send(jobs: readonly Job[]): Promise<readonly Outcome[] | Crash> {
    return new Promise((resolve) => {
      this.socket.ref().write(frame({ serial: ++this.serial, items: jobs }));
      this.awaited.set(this.serial, resolve);
    });
  }

  /** Uses a socket of its own, so that it neither waits for the event loop nor reads the replies to `send`. */
  sendSync(jobs: readonly Job[]): readonly Outcome[] | Crash {
    const descriptor = this.sidecar.output();
    const message = frame({ serial: 0, items: jobs });
    for (let done = 0; done < message.length;) {
      const written = uninterrupted(() => writeSync(descriptor, message, done));
      if (written === 0) return this.close();
      done += written;
    }
    for (const reader = new MessageReader<Outcome>(); ;) {
      const read = uninterrupted(() => readSync(descriptor, this.chunk));
      if (read === 0) return this.close();
      const [reply]: (Message<Outcome> | undefined)[] = reader.push(Buffer.from(this.chunk.subarray(0, read)));
      if (reply !== undefined) return reply.items;
    }
  }

  close(): Crash {
    if (this.crash !== undefined) return this.crash;
    const { status, errors } = this.sidecar.stop();
    const cause = /panicked at .*\n(.*)/.exec(errors)?.[1] ?? /^.*(?:Error|ERROR|failed).*/m.exec(errors)?.[0];
    this.crash = new Crash(`the tokenizer library failed: ${cause ?? `its process ended with status ${status}`}`);
    for (const serial of this.awaited.keys()) this.settle(serial, this.crash);
    this.socket.destroy();
    return this.crash;
  }

  private settle(serial: number, reply: readonly Outcome[] | Crash): void {
    this.awaited.get(serial)?.(reply);
    this.awaited.delete(serial);
    if (this.awaited.size === 0) this.socket.unref();
  }
}
