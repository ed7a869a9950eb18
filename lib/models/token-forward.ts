// A text model's compiled forward pass. It needs no tokenizer, so it can get ready while that is being built.
import { compile } from '../capture/index.js';
import type { Compiled, CompileStats } from '../capture/index.js';
import { precompile } from '../capture/precompile.js';
import type { Encoding } from '../io/tokenizer/template.js';
import type { Device, Tensor } from '../tensor/index.js';
import { pack } from './packed-tokens.js';
import type { PackedTokens } from './packed-tokens.js';

/**
 * The sizes of the first call. `compile` would keep a size of 1 fixed and may tie equal ones, so these are neither,
 * and their variant serves every batch.
 */
const firstCall = { texts: 3, length: 2 };

export class TokenForward {
  private readonly compiled: Compiled<(tokens: PackedTokens) => Tensor>;
  private trial: Tensor | undefined;

  /** `forward` gives [texts, features]. `padId` is the token that takes no position, if the model has one. */
  constructor(
    forward: (tokens: PackedTokens) => Tensor,
    private readonly padId: number | undefined,
    private readonly device: Device,
  ) {
    this.compiled = compile(forward, { dynamic: true, pure: true });
  }

  /** For once the weights are loaded. If the kernels are in the cache, the weights are prepared at once too. */
  start(): void {
    precompile(() => this.runFirst());
    if (this.stats().compiles > 0) this.trial = this.runFirst();
  }

  ready(): Promise<void> {
    return this.compiled.ready();
  }

  /** A first run on the kernels, which prepares the weights. */
  async tryOut(): Promise<void> {
    const trial = this.trial ?? this.runFirst();
    this.trial = undefined;
    await trial.data();
  }

  run(encodings: readonly Encoding[]): Tensor {
    return this.compiled(pack(encodings, this.device, this.padId));
  }

  stats(): CompileStats {
    return this.compiled.stats();
  }

  private runFirst(): Tensor {
    const zeros = Array.from({ length: firstCall.length }, () => 0);
    return this.run(Array.from({ length: firstCall.texts }, () => ({ ids: zeros, typeIds: zeros })));
  }
}
