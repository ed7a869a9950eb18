/** The protocol's serving side, shared by the contenders that run in Node. */
import { writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fromBase64, replyDescriptor, toBase64 } from '../protocol.js';
import type { Input, Inputs, LoadRequest, Passing, Reply, Request } from '../protocol.js';

export interface Result {
  readonly shape: readonly number[];
  readonly data: Float32Array;
}

/** One inference, from the caller's inputs to a readable result. */
export type Call = () => Result | Promise<Result>;

export interface Runner {
  readonly version: string;
  readonly weightBytes?: number;
  /** Does what may be done once for these inputs, outside the timed call. */
  bind(inputs: Inputs, passing: Passing): Call | Promise<Call>;
  /** By default, one call of what `bind` returns. */
  evaluate?(inputs: Inputs): Promise<Result>;
  /** Resolves when the kernels for the calls so far are ready. */
  ready?(): Promise<void>;
  /** Runs `calls`, and throws if they did not take the path that is meant to be measured. */
  verify?<Value>(calls: () => Promise<Value>): Promise<Value>;
}

export function typedValues({ dtype, base64 }: Input): BigInt64Array | Float32Array {
  return dtype === 'int64' ? new BigInt64Array(fromBase64(base64)) : new Float32Array(fromBase64(base64));
}

/** Gives a call its tensors: new ones each time, or always the same if they are `held`. */
export function feeder<Tensors>(make: () => Tensors, held = false): () => Tensors {
  if (!held) return make;
  const tensors = make();
  return () => tensors;
}

async function timeCalls(call: Call, budgetMs: number, minSamples: number, calls: number): Promise<number[]> {
  const times: number[] = [];
  const end = performance.now() + budgetMs;
  while (times.length < minSamples || performance.now() < end) {
    const start = performance.now();
    for (let done = 0; done < calls; done++) {
      const result = call();
      if (result instanceof Promise) await result;
    }
    times.push((performance.now() - start) / calls);
  }
  return times;
}

/** Answers requests until standard input ends. An error ends the process, and the harness reports it. */
export async function serve<Settings>(load: (request: LoadRequest<Settings>) => Promise<Runner>): Promise<void> {
  const prepared = new Map<string, Call>();
  let runner: Runner;

  function verified<Value>(name: string, use: (call: Call) => Promise<Value>): Promise<Value> {
    const call = prepared.get(name);
    if (call === undefined) throw new Error(`the case ${name} was not prepared`);
    return runner.verify?.(() => use(call)) ?? use(call);
  }

  async function answer(request: Request): Promise<Reply> {
    switch (request.op) {
      case 'load':
        runner = await load(request as LoadRequest<Settings>);
        return { version: runner.version, weightBytes: runner.weightBytes };
      case 'prepare': {
        const call = await runner.bind(request.inputs, request.passing);
        prepared.set(request.name, call);
        const start = performance.now();
        await call();
        await runner.ready?.();
        return { seconds: (performance.now() - start) / 1000 };
      }
      case 'time':
        return verified(request.name, async (call) => {
          await timeCalls(call, request.warmMs, 0, 1);
          return { ms: await timeCalls(call, request.timedMs, request.minSamples, request.callsPerSample) };
        });
      case 'output': {
        const { shape, data } = await verified(request.name, async (call) => call());
        return { shape, base64: toBase64(data) };
      }
      case 'evaluate': {
        const { shape, data } = await (runner.evaluate?.(request.inputs) ?? (await runner.bind(request.inputs, {}))());
        // Or the later inputs would all run on the prebuilt kernels, while the compiler is at work.
        await runner.ready?.();
        return { shape, base64: toBase64(data) };
      }
    }
  }

  for await (const line of createInterface({ input: process.stdin })) {
    writeFileSync(replyDescriptor, `${JSON.stringify(await answer(JSON.parse(line) as Request))}\n`);
  }
}
