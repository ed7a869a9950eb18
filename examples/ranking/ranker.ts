// Serves the model, and takes new weights without a pause.
import { basename } from 'node:path';
import { compile, loadSafetensors, zeros } from 'tracefuse';
import type { CompileStats, Tensor } from 'tracefuse';
import { fields, idsPerField, RankingModel } from './model.js';

export interface Ranking {
  /** The checkpoint that all of the scores came from. */
  readonly version: string;
  readonly scores: Float32Array;
}

export class Ranker {
  readonly #model = new RankingModel();
  readonly #forward = compile((ids: Tensor) => this.#model.forward(ids), { dynamic: true });
  #version = '';
  #lastReload: Promise<unknown> = Promise.resolve();

  private constructor() {}

  /** Resolves once there are kernels for any number of candidates. */
  static async start(checkpoint: string): Promise<Ranker> {
    const ranker = new Ranker();
    await ranker.reload(checkpoint);
    // A size of 1 has kernels of its own. Those for 2 serve all the larger ones.
    for (const count of [2, 1]) {
      await ranker.rank(zeros([count, fields, idsPerField], { dtype: 'int64' }));
      await ranker.#forward.ready();
    }
    return ranker;
  }

  /** Reloads take effect in the order of their calls. One that fails leaves the old weights in service. */
  reload(checkpoint: string): Promise<void> {
    const reloading = this.#lastReload.then(async () => {
      const weights = await loadSafetensors(checkpoint);
      // All or nothing, and with no await, so no request can see a part of it.
      this.#model.loadStateDict(weights);
      this.#version = basename(checkpoint, '.safetensors');
    });
    this.#lastReload = reloading.catch(() => {});
    return reloading;
  }

  async rank(ids: Tensor): Promise<Ranking> {
    // Tensors are values: this run keeps the weights that it was given, whatever is loaded while it waits.
    const [version, scores] = [this.#version, this.#forward(ids)];
    return { version, scores: await scores.data('float32') };
  }

  stats(): CompileStats {
    return this.#forward.stats();
  }
}
