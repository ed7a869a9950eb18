// Tokenizers as this thread sees them. They share one process, which starts with the first and ends with the last.
import { Connection, Crash } from './connection.js';
import type { Answer, Job, Outcome, Source, Task } from './protocol.js';

/** In UTF-16 code units. Longer texts go one at a time, beside the short ones, which so never wait for them. */
const maxShortLength = 1 << 14;

/** Short texts share a message up to this length, with each counting for at least `leastLength`. */
const maxMessageLength = 1 << 16;
const leastLength = 128;

/** Is only looked at, never listened to. */
export type Cancellation = Pick<AbortSignal, 'aborted' | 'reason'>;

interface Request {
  readonly tokenizer: RemoteTokenizer;
  readonly task: Task;
  readonly signal: Cancellation | undefined;
  settle(outcome: Outcome | { readonly thrown: unknown }): void;
}

/** Has at most one message under way. */
interface Lane {
  readonly waiting: Set<Request>;
  busy: boolean;
}

const lane = (): Lane => ({ waiting: new Set(), busy: false });
const [short, long] = [lane(), lane()];
/** What was under way in a crash. Each is tried again with nothing beside it, so that only the cause fails. */
const suspects = lane();

let connection: Connection | undefined;
let isPumping = false;
let lastId = 0;
let tokenizersAlive = 0;

/** Starts the process if it does not run. */
export function connect(): Connection {
  return connection?.isOpen ? connection : (connection = new Connection());
}

function lengthOf(task: Task): number {
  if (task.kind === 'describe' || task.kind === 'vocabulary') return Infinity;
  return Math.max(leastLength, task.kind === 'encode' ? task.text.length : 0);
}

function jobOf(to: Connection, { id, source }: RemoteTokenizer, task: Task): Job {
  return { tokenizer: id, task, source: to.known.has(id) ? undefined : source };
}

function takeMessage(from: Lane): Request[] {
  const requests: Request[] = [];
  let length = 0;
  for (const request of from.waiting) {
    from.waiting.delete(request);
    if (request.signal?.aborted) request.settle({ thrown: request.signal.reason });
    else if (requests.push(request) && (from !== short || (length += lengthOf(request.task)) >= maxMessageLength))
      break;
  }
  return requests;
}

async function sendNext(from: Lane): Promise<void> {
  const requests = from.busy ? [] : takeMessage(from);
  if (requests.length === 0) return;
  from.busy = true;
  try {
    const to = connect();
    const reply = await to.send(requests.map(({ tokenizer, task }) => jobOf(to, tokenizer, task)));
    requests.forEach((request, at) => {
      if (!(reply instanceof Crash)) {
        if ('answer' in reply[at]) to.known.add(request.tokenizer.id);
        request.settle(reply[at]);
      } else if (from === suspects) request.settle({ error: reply.message });
      else suspects.waiting.add(request);
    });
  } catch (thrown) {
    for (const request of requests) request.settle({ thrown });
  }
  from.busy = false;
  pumpSoon();
}

/** Requests that are made together go together, and so their answers come together, to share a batch. */
function pumpSoon(): void {
  if (isPumping) return;
  isPumping = true;
  queueMicrotask(() => {
    isPumping = false;
    if (!short.busy && !long.busy) void sendNext(suspects);
    if (!suspects.busy && suspects.waiting.size === 0) for (const each of [short, long]) void sendNext(each);
  });
}

function forget(id: number): void {
  if (--tokenizersAlive === 0) connection?.close();
  else if (connection?.isOpen) void connection.send([{ tokenizer: id, task: { kind: 'forget' } }]);
  connection?.known.delete(id);
}

const collected = new FinalizationRegistry(forget);

export class RemoteTokenizer {
  readonly id = ++lastId;

  constructor(readonly source: Source) {
    tokenizersAlive++;
    collected.register(this, this.id);
  }

  /** `op` starts an error. A task whose signal has aborted by its turn is not run. */
  run<Asked extends Task>(op: string, task: Asked, signal?: Cancellation): Promise<Answer<Asked>> {
    return new Promise((resolve, reject) => {
      const settle: Request['settle'] = (outcome) => {
        if ('answer' in outcome) resolve(outcome.answer as Answer<Asked>);
        else reject('error' in outcome ? failure(op, outcome.error) : outcome.thrown);
      };
      (lengthOf(task) > maxShortLength ? long : short).waiting.add({ tokenizer: this, task, signal, settle });
      pumpSoon();
    });
  }

  runSync<Asked extends Task>(op: string, tasks: readonly Asked[]): Answer<Asked>[] {
    const answers: Answer<Asked>[] = [];
    while (answers.length < tasks.length) {
      let end = answers.length;
      for (let length = 0; end < tasks.length && length < maxMessageLength;) length += lengthOf(tasks[end++]);
      for (const outcome of this.sendSync(op, tasks.slice(answers.length, end))) {
        if ('error' in outcome) throw failure(op, outcome.error);
        answers.push(outcome.answer as Answer<Asked>);
      }
    }
    return answers;
  }

  /** The first crash may have had another cause. */
  private sendSync(op: string, tasks: readonly Task[], isRetry = false): readonly Outcome[] {
    const to = connect();
    const reply = to.sendSync(tasks.map((task) => jobOf(to, this, task)));
    if (reply instanceof Crash) {
      if (isRetry) throw failure(op, reply.message);
      return this.sendSync(op, tasks, true);
    }
    if ('answer' in reply[0]) to.known.add(this.id);
    return reply;
  }
}

/** An error about a file starts with its path already. */
function failure(op: string, problem: string): Error {
  return new Error(problem.startsWith('/') ? problem : `${op}: ${problem}`);
}
