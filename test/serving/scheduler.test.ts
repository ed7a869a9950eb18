import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { QueueFullError, Scheduler } from '../../lib/serving/scheduler.js';
import type { Batching } from '../../lib/serving/scheduler.js';
import { restartClock, stopClock } from '../support/clock.js';

/** An item is a word, its size is its length, and words join if they start alike. A batch runs until it is released. */
function wordScheduler(overrides: Partial<Batching<string, string, string>> = {}) {
  const batches: (readonly string[])[] = [];
  const held: (() => void)[] = [];
  const scheduler = new Scheduler<string, string, string>({
    op: 'shout',
    capacity: 8,
    maxQueue: 100,
    *prepare(word) {
      if (word.endsWith('?')) throw new Error(`cannot prepare ${word}`);
      if (word.endsWith('.')) yield;
      return word;
    },
    sizeOf: (word) => word.length,
    joins: (first, word) => first[0] === word[0],
    async run(words) {
      batches.push(words);
      await new Promise<void>((resolve) => held.push(resolve));
      const bad = words.find((word) => word.endsWith('!'));
      if (bad !== undefined) throw new Error(`cannot run ${bad}`);
      return words.map((word) => word.toUpperCase());
    },
    ...overrides,
  });
  const submit = (words: string[], signal?: AbortSignal) => scheduler.submit(words, signal);
  async function releaseOne() {
    held.shift()?.();
    await turns(3);
  }
  async function drain<T>(work: Promise<T>) {
    const settled = Promise.allSettled([work]);
    while (scheduler.stats().pendingCalls > 0) await releaseOne();
    await settled;
    return work;
  }
  return { scheduler, submit, batches, releaseOne, drain };
}

async function turns(count: number) {
  for (let turn = 0; turn < count; turn++) await setImmediate();
}

const repeat = (word: string, count: number) => Array.from({ length: count }, () => word);

describe('the scheduler', () => {
  beforeEach(stopClock);
  afterEach(restartClock);

  it('prepares a bounded way ahead elsewhere, and a slow input there holds back only its own call', async () => {
    const started: { word: string; signal: { aborted: boolean } }[] = [];
    const start = (word: string, signal: { aborted: boolean }) => {
      started.push({ word, signal });
      return word === 'slow' ? new Promise<string>(() => {}) : Promise.resolve(word);
    };
    const { submit, batches, drain } = wordScheduler({ prepare: { start, guessSize: (word) => word.length } });
    const controller = new AbortController();
    const slow = submit(['slow', ...repeat('so', 100)], controller.signal);
    const quick = submit(repeat('ab', 8));
    await turns(6);
    assert.deepEqual(batches, [repeat('ab', 4), repeat('ab', 4)]);
    assert.equal(started.filter(({ word }) => word === 'so').length, 6);
    controller.abort(new Error('enough'));
    await assert.rejects(slow, /enough/);
    assert.ok(started[0].signal.aborted);
    assert.deepEqual(await drain(quick), repeat('AB', 8));
  });

  it('gives each call its results or its own error, in batches that keep to the limits', async () => {
    const word = fc.stringMatching(/^[ab]x{0,9}[xxxx.?!]$/);
    const property = fc.asyncProperty(fc.array(fc.array(word, { maxLength: 4 }), { maxLength: 8 }), async (calls) => {
      const { submit, batches, drain } = wordScheduler();
      const outcomes = await drain(Promise.allSettled(calls.map((words) => submit(words))));
      calls.forEach((words, at) => {
        const outcome = outcomes[at];
        const bad = words.filter((each) => /[?!]$/.test(each));
        assert.equal(outcome.status, bad.length > 0 ? 'rejected' : 'fulfilled');
        if (outcome.status === 'rejected') assert.ok(bad.includes(outcome.reason.message.split(' ')[2]));
        else assert.equal(outcome.value.join(), words.join().toUpperCase());
      });
      for (const batch of batches) {
        assert.ok(batch.length === 1 || batch.join('').length <= 8);
        assert.ok(batch.every((each) => each[0] === batch[0][0]));
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it('starts a lone call in the next turn of the event loop', async () => {
    const { submit, batches, drain } = wordScheduler();
    const call = submit(['a']);
    await turns(2);
    assert.deepEqual(batches, [['a']]);
    await drain(call);
  });

  it('keeps two batches running, and no more', async () => {
    const { submit, batches, releaseOne, drain } = wordScheduler();
    const call = submit(repeat('aaaaaaaa', 5));
    await turns(10);
    assert.equal(batches.length, 2);
    await releaseOne();
    assert.equal(batches.length, 3);
    await drain(call);
  });

  for (const short of ['ab', 'b', 'a'.repeat(20)]) {
    it(`does not keep "${short}" waiting for a long call`, async () => {
      const { submit, batches, drain } = wordScheduler();
      const long = submit(repeat('aa', 100));
      await turns(5);
      await drain(Promise.all([long, submit([short])]));
      assert.ok(batches.findIndex((batch) => batch.includes(short)) <= 3);
    });
  }

  it('does not keep a long call waiting for ever new short ones', async () => {
    const { scheduler, submit, releaseOne, drain } = wordScheduler();
    const calls = [submit(repeat('aaaaaaa', 4))];
    let finished = false;
    void calls[0].then(() => (finished = true));
    for (let round = 0; round < 16; round++) {
      while (scheduler.stats().pendingCalls < 12) calls.push(submit(['aa']));
      await releaseOne();
    }
    assert.ok(finished);
    await drain(Promise.all(calls));
  });

  it('serves other calls, and the event loop, while an input is slow to prepare', async () => {
    restartClock();
    let stuck = true;
    const { submit, batches, drain } = wordScheduler({
      *prepare(word) {
        while (word === 'slow' && stuck) yield;
        return word;
      },
    });
    const calls = Promise.all([submit(['slow']), submit(['a'])]);
    while (batches.length === 0) await setImmediate();
    stuck = false;
    assert.deepEqual(await drain(calls), [['SLOW'], ['A']]);
  });

  it('refuses at once past maxQueue, and takes calls again when there is room', async () => {
    const { scheduler, submit, batches, drain } = wordScheduler({ maxQueue: 2 });
    const calls = Promise.all([submit(['a']), submit(['b'])]);
    await assert.rejects(submit(['c']), QueueFullError);
    assert.deepEqual([batches, scheduler.stats()], [[], { pendingCalls: 2, refusedCalls: 1 }]);
    await drain(calls);
    assert.deepEqual(await drain(submit(['c'])), ['C']);
  });

  it('aborts a call that waits and one that runs, and runs nothing more of either', async () => {
    const { submit, batches, drain } = wordScheduler();
    const [controller, reason] = [new AbortController(), new Error('no longer needed')];
    const [running, other] = [submit(repeat('aaaa', 9), controller.signal), submit(['ab'])];
    await turns(5);
    const waiting = submit(['c'], controller.signal);
    controller.abort(reason);
    await Promise.all([running, waiting, submit(['d'], controller.signal)].map((call) => assert.rejects(call, reason)));
    assert.deepEqual(await drain(other), ['AB']);
    assert.equal(batches.length, 2);
  });

  it('puts one listener on a signal for all its calls, and leaves none', async () => {
    const { submit, drain } = wordScheduler();
    const { signal } = new AbortController();
    const calls = Promise.allSettled(['a?', 'a!', ...repeat('a', 20)].map((word) => submit([word], signal)));
    assert.equal(getEventListeners(signal, 'abort').length, 1);
    await drain(calls);
    assert.equal(getEventListeners(signal, 'abort').length, 0);
  });

  it("runs a batch outside its callers' async context", async () => {
    const request = new AsyncLocalStorage<string>();
    const { submit } = wordScheduler({ run: async () => [request.getStore() ?? 'none'] });
    assert.deepEqual(await request.run('first', () => submit(['a'])), ['none']);
    request.disable();
  });
});
