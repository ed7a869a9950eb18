// The tokenizer process. It answers on its standard input and output, which are sockets, until one of them closes.
import { Socket } from 'node:net';
import { messageOf } from '../../../support/describe.js';
import { loadBinding } from '../binding.js';
import type { Binding } from '../binding.js';
import { frame, MessageReader } from '../protocol.js';
import type { Job, Outcome } from '../protocol.js';
import { Engine } from './engine.js';

/** V8 does not see the library's memory, and would not collect its objects in time. This counts UTF-16 code units. */
const workBetweenCollections = 1 << 18;
const leastWork = 32;

const engines = new Map<number, Engine>();
let binding: Binding | undefined;
let work = 0;

function engineFor({ tokenizer, source }: Job): Engine {
  let engine = engines.get(tokenizer);
  if (engine === undefined) {
    if (source === undefined) throw new Error('the tokenizer is not loaded');
    work = Infinity;
    engines.set(tokenizer, (engine = new Engine((binding ??= loadBinding(process.argv[2])), source)));
  }
  return engine;
}

async function answer(job: Job): Promise<unknown> {
  const { task } = job;
  switch (task.kind) {
    case 'describe':
      return await engineFor(job).describe();
    case 'vocabulary':
      work = Infinity;
      return engineFor(job).vocabulary();
    case 'decode':
      return engineFor(job).decode(task.tokens);
    case 'encode': {
      const tokens = await engineFor(job).encode(task);
      work += leastWork + task.text.length;
      return tokens;
    }
    case 'forget':
      work = Infinity;
      engines.delete(job.tokenizer);
  }
  return undefined;
}

function outcomeOf(job: Job): Promise<Outcome> {
  return answer(job).then(
    (value) => ({ answer: value }),
    (error: unknown) => ({ error: messageOf(error) }),
  );
}

function collect(): void {
  if (work < workBetweenCollections) return;
  work = 0;
  gc?.();
}

function serve(descriptor: number): void {
  const socket = new Socket({ fd: descriptor });
  const reader = new MessageReader<Job>();
  socket.on('data', (chunk: Buffer) => {
    for (const { serial, items } of reader.push(chunk)) {
      void Promise.all(items.map(outcomeOf)).then((outcomes) => {
        socket.write(frame({ serial, items: outcomes }));
        if (work >= workBetweenCollections) setImmediate(collect);
      });
    }
  });
  // `exit` would wait for a long text that nobody wants any more.
  for (const event of ['end', 'error']) socket.on(event, () => process.kill(process.pid, 'SIGKILL'));
}

process.title = 'tracefuse-tokenizer';
// A supervisor may signal all of a service's processes, and the service finishes its requests first.
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => {});
serve(0);
serve(1);
