// The compiled step that all of a model's streams share, for a part of a prompt and for one new token alike.
import { setImmediate } from 'node:timers/promises';
import { compile } from '../../capture/index.js';
import type { Compiled, CompileStats } from '../../capture/index.js';
import { precompile } from '../../capture/precompile.js';
import type { KVCache } from '../../nn/kv-cache.js';
import { tensor } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import type { Engine } from '../runner.js';
import type { LanguageModel } from './language-model.js';

/** A step that has been queued. */
export interface Prediction {
  /** The likeliest next token, [1, 1], which can go into the next step before it is known. */
  readonly likeliest: Tensor;
  /** The same, once the step has run. Undefined if a logit is NaN, or the largest is infinite. */
  readonly token: Promise<number | undefined>;
  /** In proportion to each token's probability, and at most 1. */
  readonly weights: Tensor;
  readonly logits: Tensor;
}

type Step = (
  ids: Tensor,
  temperature: Tensor,
  cache: KVCache,
) => [likeliest: Tensor, largest: Tensor, weights: Tensor, logits: Tensor];

/** While one step computes, the next is queued behind it, so the compute threads never wait for JavaScript. */
const maxRunningSteps = 2;

/**
 * The first call. `compile` would keep a 0 or a 1 fixed and may tie equal numbers, so it has neither, and its variant
 * serves every step.
 */
const firstCall = { cached: 2, added: 3 };

export class Stepper implements Engine {
  private readonly step: Compiled<Step>;
  private readonly waiting: (() => void)[] = [];
  private running = 0;
  private started = false;

  constructor(private readonly module: LanguageModel) {
    const step: Step = (ids, temperature, cache) => {
      const logits = module.lm_head.forward(module.hiddenStates(ids, cache).select(1, -1));
      const { values, indices } = logits.max(1, { keepdim: true });
      return [indices, values, logits.sub(values).div(temperature).exp(), logits];
    };
    this.step = compile(step, { dynamic: true });
  }

  ids(tokens: readonly number[]): Tensor {
    return tensor([[...tokens]], { dtype: 'int64', device: this.module.device });
  }

  /** Queues a step when its turn has come. Turns go in the order of asking, so streams alternate. */
  async predict(ids: Tensor, temperature: number, cache: KVCache, signal: AbortSignal): Promise<Prediction> {
    if (this.running < maxRunningSteps) this.running++;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      // A small model's steps finish inline, which would give the event loop no turn.
      await setImmediate();
      signal.throwIfAborted();
      this.start();
      const [likeliest, largest, weights, logits] = this.run(ids, temperature, cache);
      const token = Promise.all([likeliest.data(), largest.data('float32')]).then(([[id], [logit]]) =>
        Number.isFinite(logit) ? Number(id) : undefined,
      );
      token.then(this.passTurn, this.passTurn);
      return { likeliest, token, weights, logits };
    } catch (error) {
      this.passTurn();
      throw error;
    }
  }

  *warmup(): Iterable<Promise<unknown>> {
    this.start();
    yield this.step.ready();
    yield this.rehearse().data();
  }

  /** A step of the first call's sizes, which prepares the weights. */
  private rehearse(): Tensor {
    const cache = this.module.createCache();
    const { cached, added } = firstCall;
    const filler = cache.tensors[0].slice(2, 0, cached);
    for (let layer = 0; 2 * layer < cache.tensors.length; layer++) cache.update(layer, filler, filler);
    return this.run(this.ids(Array.from({ length: added }, () => 0)), 1, cache)[0];
  }

  stats(): CompileStats {
    return this.step.stats();
  }

  private readonly passTurn = (): void => {
    const next = this.waiting.shift();
    if (next === undefined) this.running--;
    else next();
  };

  private start(): void {
    if (!this.started) precompile(() => this.rehearse());
    this.started = true;
  }

  private run(ids: Tensor, temperature: number, cache: KVCache): ReturnType<Step> {
    // A stream ends at its first failure.
    cache.recovers = false;
    cache.reserve(cache.length + ids.size(1));
    return this.step(ids, tensor(temperature, { device: ids.device }), cache);
  }
}
