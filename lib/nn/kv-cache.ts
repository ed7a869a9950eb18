import { sameItems } from '../support/collections.js';
import { checkTensor } from '../tensor/apply.js';
import { checkArity, checkInteger, checkOptions } from '../tensor/arguments.js';
import { zeros } from '../tensor/index.js';
import type { Device, DType, Tensor } from '../tensor/index.js';
import { hasFailed, outcomeOf } from '../tensor/outcome.js';
import type { Outcome } from '../tensor/outcome.js';
import { activeRecorder } from '../tensor/recorder.js';
import { TensorHolder } from '../tensor/tensor-holder.js';
import type { Savepoint } from '../tensor/tensor-holder.js';

export interface KVCacheOptions {
  layers: number;
  /** Of the keys and values. With grouped attention, the queries have more. */
  heads: number;
  /** In one head. */
  features: number;
  batch?: number;
  /** The most positions that it takes. By default there is no limit. */
  maxLength?: number;
  /** What the keys and values are kept in. Attention reads `'float16'` and `'bfloat16'` as they are, beside a float32 query. */
  dtype?: DType;
  device?: Device;
}

const op = 'KVCache';
const firstCapacity = 128;
const maxLayers = 4096;

function checkCount(name: string, value: number, limit = Infinity): number {
  if (checkInteger(op, name, value) < 1) throw new RangeError(`${op}: ${name} must be positive, not ${value}`);
  if (value > limit) throw new RangeError(`${op}: ${value} ${name} are over the limit of ${limit}`);
  return value;
}

interface Contents {
  /** Each layer's keys, and then its values. */
  readonly tensors: readonly Tensor[];
  readonly length: number;
}

/** The updates since the cache was last known to be sound. */
interface Change {
  readonly before: Contents;
  /** The layers of a pass that has not reached the last one. */
  readonly layers: readonly number[];
  /** Of the results of the compiled calls that made it. */
  readonly outcome: Outcome;
}

function withCapacity(held: Tensor, capacity: number): Tensor {
  return held.size(2) === capacity ? held : held.pad([0, 0, 0, capacity - held.size(2)]);
}

/**
 * The keys and values that a decoder's attention has seen so far. An update costs only the positions that it adds. A
 * pass through the layers that fails leaves it as it was.
 */
export class KVCache extends TensorHolder {
  readonly #options: Required<KVCacheOptions>;
  #contents: Contents;
  #change: Change | undefined;
  /** @internal Whoever drops the cache after any failure clears this, and can then queue one step behind another. */
  recovers = true;

  constructor(options: KVCacheOptions) {
    super();
    checkArity('KVCache', arguments, 1);
    const names = ['layers', 'heads', 'features', 'batch', 'maxLength', 'dtype', 'device'] as const;
    checkOptions(op, options, names);
    const { layers, heads, features, batch = 1, maxLength = Infinity, dtype = 'float32', device = 'cpu' } = options;
    this.#options = {
      layers: checkCount('layers', layers, maxLayers),
      heads: checkCount('heads', heads),
      features: checkCount('features', features),
      batch: checkCount('batch', batch),
      maxLength: maxLength === Infinity ? maxLength : checkCount('maxLength', maxLength),
      dtype,
      device,
    };
    const shape = [batch, heads, Math.min(firstCapacity, maxLength), features];
    this.#contents = { tensors: Array.from({ length: 2 * layers }, () => zeros(shape, { dtype, device })), length: 0 };
  }

  /** How many positions it holds, which is the position of the next token. */
  get length(): number {
    return this.#settled().length;
  }

  /** @internal */
  get tensors(): readonly Tensor[] {
    return this.#settled().tensors;
  }

  /** How many positions it has room for now. */
  get capacity(): number {
    return this.tensors[0].size(2);
  }

  /**
   * Appends to a layer, and returns all of its keys and values. All are [batch, heads, positions, features].
   * `length` advances with the last layer, so a pass that fails before it has added nothing.
   */
  update(layer: number, key: Tensor, value: Tensor): [keys: Tensor, values: Tensor] {
    checkArity('KVCache', arguments, 3);
    const { layers, batch, heads, features } = this.#options;
    if (checkInteger(op, 'the layer', layer) < 0 || layer >= layers) {
      throw new RangeError(`${op}: there is no layer ${layer} among ${layers}`);
    }
    const [keyShape, valueShape] = [checkTensor(op, key).type.shape, checkTensor(op, value).type.shape];
    if (!sameItems(keyShape, [batch, heads, keyShape[2], features]) || !sameItems(keyShape, valueShape)) {
      throw new RangeError(
        `${op}: keys of [${keyShape.join(', ')}] and values of [${valueShape.join(', ')}] ` +
          `are not both [${batch}, ${heads}, positions, ${features}]`,
      );
    }
    const { length } = this;
    const slice = { dim: 2, start: length, end: length + keyShape[2] };
    this.reserve(slice.end);
    activeRecorder()?.enlist?.(this);
    const { before, layers: updated, outcome } = this.#change ?? { before: this.#contents, layers: [], outcome: [] };
    const tensors = [...this.#contents.tensors];
    // A pass that ended early is being tried again. What it wrote may be faulty.
    const isRetry = updated.includes(layer) && before.length === length;
    const append = (at: number, added: Tensor): Tensor => {
      const old = isRetry ? withCapacity(before.tensors[at], tensors[at].size(2)) : tensors[at];
      return (tensors[at] = old.sliceScatter(added, slice)).slice(2, 0, slice.end);
    };
    const [keys, values] = [append(2 * layer, key), append(2 * layer + 1, value)];
    const isLast = layer === layers - 1;
    this.#contents = { tensors, length: isLast ? slice.end : length };
    if (!this.recovers) return [keys, values];
    this.#change = {
      before,
      layers: isLast ? [] : isRetry ? updated : [...updated, layer],
      outcome: isRetry ? [] : outcome,
    };
    return [keys, values];
  }

  /** Makes room for `length` positions. `update` does so itself, which in a compiled function is another graph. */
  reserve(length: number): void {
    checkArity('KVCache', arguments, 1);
    const { maxLength } = this.#options;
    const { capacity } = this;
    if (checkInteger(op, 'the length', length) <= capacity) return;
    if (length > maxLength) throw new RangeError(`${op}: ${length} positions are over its maxLength of ${maxLength}`);
    const grown = Math.min(Math.max(length, 2 * capacity), maxLength);
    activeRecorder()?.enlist?.(this);
    this.#contents = { ...this.#contents, tensors: this.#contents.tensors.map((old) => withCapacity(old, grown)) };
  }

  /** A cache with the same contents and a future of its own, for a shared prefix or a beam. */
  clone(): KVCache {
    checkArity('KVCache', arguments, 0);
    const twin = new KVCache({ ...this.#options, layers: 1, maxLength: 1 });
    Object.assign(twin.#options, this.#options);
    twin.#contents = this.#contents;
    twin.#change = this.#change;
    return twin;
  }

  /** @internal */
  savepoint(): Savepoint {
    const [contents, change] = [this.#settled(), this.#change];
    return {
      restore: () => {
        this.#contents = contents;
        this.#change = change;
      },
      commit: (results) => {
        if (!this.recovers) return;
        const { layers = [], outcome = [] } = this.#change ?? {};
        this.#change = { before: change?.before ?? contents, layers, outcome: [...outcome, ...outcomeOf(results)] };
      },
    };
  }

  /** The position of the next token depends on whether the last pass has failed, so this may have to wait for it. */
  #settled(): Contents {
    activeRecorder()?.forbidReplay?.('it uses a KVCache');
    const change = this.#change;
    if (change === undefined || change.layers.length > 0) return this.#contents;
    const { tensors } = this.#contents;
    if (tensors.some(({ view }) => view === undefined)) return this.#contents;
    if (hasFailed([...change.outcome, ...outcomeOf(tensors)])) this.#contents = change.before;
    this.#change = undefined;
    return this.#contents;
  }
}
