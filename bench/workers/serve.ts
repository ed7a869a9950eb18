/** The protocol's serving side, shared by the contenders that run in Node. */
import { writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { type Input, type Inputs, type LoadRequest, type Reply, type Request, replyDescriptor } from '../protocol.js';

/** One inference, from the caller's typed arrays to a readable result. */
export type Call = () => Promise<{ readonly shape: readonly number[]; readonly data: Float32Array }>;

export interface Runner {
  readonly version: string;
  /** Does what may be done once for these inputs, outside the timed call. */
  bind(inputs: Inputs): Call | Promise<Call>;
  /** Resolves when the kernels for the calls so far are ready. */
  ready?(): Promise<void>;
  /** Runs `calls`, and throws if they did not take the path that is meant to be measured. */
  verify?<Result>(calls: () => Promise<Result>): Promise<Result>;
}

export function typedValues(input: Input): BigInt64Array {
  return BigInt64Array.from(input.values, BigInt);
}

async function timeCalls(call: Call, budgetMs: number, minCalls: number): Promise<number[]> {
  const times: number[] = [];
  const end = performance.now() + budgetMs;
  while (times.length < minCalls || performance.now() < end) {
    const start = performance.now();
    await call();
    times.push(performance.now() - start);
  }
  return times;
}

/** Answers requests until standard input ends. An error ends the process, and the harness reports it. */
export async function serve<Settings>(load: (request: LoadRequest<Settings>) => Promise<Runner>): Promise<void> {
  const prepared = new Map<string, Call>();
  let runner: Runner;

  function verified<Result>(name: string, use: (call: Call) => Promise<Result>): Promise<Result> {
    const call = prepared.get(name);
    if (call === undefined) throw new Error(`the case ${name} was not prepared`);
    return runner.verify?.(() => use(call)) ?? use(call);
  }

  async function answer(request: Request): Promise<Reply> {
    switch (request.op) {
      case 'load':
        runner = await load(request as LoadRequest<Settings>);
        return { version: runner.version };
      case 'prepare': {
        const call = await runner.bind(request.inputs);
        prepared.set(request.name, call);
        const start = performance.now();
        await call();
        await runner.ready?.();
        return { seconds: (performance.now() - start) / 1000 };
      }
      case 'time':
        return verified(request.name, async (call) => {
          await timeCalls(call, request.warmMs, 1);
          return { ms: await timeCalls(call, request.timedMs, request.minCalls) };
        });
      case 'output': {
        const { shape, data } = await verified(request.name, (call) => call());
        return { shape, base64: Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString('base64') };
      }
    }
  }

  for await (const line of createInterface({ input: process.stdin })) {
    writeFileSync(replyDescriptor, `${JSON.stringify(await answer(JSON.parse(line) as Request))}\n`);
  }
}
