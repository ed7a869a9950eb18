// Gives sequences the blocks for their keys and values. A block is named by a hash of all tokens up to its end, so a
// sequence that starts as another did finds that one's blocks. The queue runs in order, so a block can be shared, or
// given to another sequence, as soon as the step that writes or reads it has been planned.
import { createHash } from 'node:crypto';
import { BlockPool } from './block-pool.js';
import { blockSize } from './page-store.js';
import type { PageStore } from './page-store.js';
import type { Source, UnreadSource } from './source.js';

export const blocksFor = (positions: number): number => Math.ceil(positions / blockSize);

/** The first block that the token at a position sees. */
function firstSeen(position: number, window: number): number {
  return Math.floor(Math.max(0, position - window + 1) / blockSize);
}

const hashOf = (text: string): string => createHash('sha256').update(text).digest('base64');

/** One sequence's share of the cache. */
export class Lease {
  /** For each group of layers, the block of each run of positions, or -1 behind its window. None until it is admitted. */
  tables: number[][] | undefined;
  /** The blocks of its source's memory, while it is admitted. */
  memory: readonly number[] = [];
  /** The positions that steps have written, or are queued to write. */
  length = 0;
  /** How many of its first blocks have their names. */
  named = 0;

  private constructor(
    readonly tokens: number[],
    /** The hash of the salt and so many whole blocks. */
    private readonly hashes: string[],
    readonly source: Source | undefined,
  ) {}

  /** `tokens` may grow. Only leases with the same salt share blocks, so the salt must tell sources apart. */
  static of(tokens: number[], salt: string, source?: Source): Lease {
    return new Lease(tokens, [hashOf(JSON.stringify(salt))], source);
  }

  /** With the same tokens in an array of its own, and no blocks. */
  copy(): Lease {
    return new Lease([...this.tokens], [...this.hashes], this.source);
  }

  /** The name of the block whose last position is the one before `end`. */
  nameUpTo(end: number): string {
    const { hashes } = this;
    const whole = Math.floor(end / blockSize);
    while (hashes.length <= whole) hashes.push(hashOf(this.spell(hashes.length - 1, hashes.length * blockSize)));
    return end % blockSize === 0 ? hashes[whole] : this.spell(whole, end);
  }

  private spell(block: number, end: number): string {
    return `${this.hashes[block]} ${this.tokens.slice(block * blockSize, end).join()}`;
  }
}

export class PagedCache {
  /** The most tokens that one sequence can have, when it has the cache to itself. */
  readonly longest: number;
  /** The sources that have been admitted, and must be read before the next step. The scheduler takes them out. */
  readonly unread: UnreadSource[] = [];
  private readonly pool: BlockPool;

  constructor(
    private readonly store: PageStore,
    /** The most positions that a step adds to one sequence. */
    private readonly stride: number,
  ) {
    const { blocks, mostIdleBlocks, windows } = store;
    this.pool = new BlockPool(blocks, mostIdleBlocks);
    const fits = (length: number): boolean =>
      windows.reduce((sum, window) => sum + this.mostHeld(window, length), 0) <= blocks;
    let longest = 0;
    for (let step = 2 ** 30; step >= 1; step /= 2) if (fits(longest + step)) longest += step;
    this.longest = longest;
  }

  get heldBytes(): number {
    return this.pool.held * this.store.blockBytes;
  }

  /**
   * Gives a lease the longest prefix that the cache has, short of its last token. It refuses unless there is room for the
   * other tokens, and for a next block of each of the `others` that are admitted.
   */
  admit(lease: Lease, others: number): boolean {
    const { pool } = this;
    const { windows } = this.store;
    const shared = this.sharedBlocks(lease);
    const tables = windows.map((window, group) =>
      Array.from({ length: shared }, (_, at) =>
        at < firstSeen(shared * blockSize, window) ? -1 : (this.find(lease, group, (at + 1) * blockSize) as number),
      ),
    );
    for (const table of tables) for (const block of table) if (block >= 0) pool.hold(block);
    const names = Array.from(
      { length: blocksFor(lease.source?.length ?? 0) },
      (_, at) => `memory ${at} ${lease.nameUpTo(0)}`,
    );
    const found = names.map((name) => pool.find(name));
    lease.memory = found.filter((block) => block !== undefined);
    for (const block of lease.memory) pool.hold(block);
    lease.tables = tables;
    lease.named = shared;
    lease.length = shared * blockSize;
    const needed = windows.reduce((sum, window) => {
      const held = shared - firstSeen(lease.length, window);
      return sum + this.mostHeld(window, lease.tokens.length - (shared - held) * blockSize) - held + others;
    }, found.length - lease.memory.length);
    if (needed > pool.available) {
      this.release(lease);
      return false;
    }
    if (lease.source !== undefined && lease.memory.length < found.length) {
      lease.memory = found.map((block) => block ?? pool.take());
      lease.memory.forEach((block, at) => pool.name(block, names[at]));
      const blocks = lease.memory.map((block, at) => (found[at] === undefined ? block : -1));
      this.unread.push({ source: lease.source, blocks });
    }
    this.copyTail(lease, tables);
    return true;
  }

  /**
   * For each lease, another that shares its whole blocks and has a copy of its unfinished one. If there is no room for
   * that, the new lease is not admitted yet.
   */
  fork(parents: readonly Lease[]): Lease[] {
    const { pool } = this;
    const [sources, targets]: number[][] = [[], []];
    const children = parents.map((parent) => {
      const child = parent.copy();
      if (parent.tables === undefined || parent.tables.length > pool.available) return child;
      const whole = Math.floor(parent.length / blockSize);
      child.tables = parent.tables.map((table) => {
        const own = table.slice(0, whole);
        for (const block of own) if (block >= 0) pool.hold(block);
        if (parent.length % blockSize === 0) return own;
        own.push(pool.take());
        sources.push(table[whole]);
        targets.push(own[whole]);
        return own;
      });
      for (const block of parent.memory) pool.hold(block);
      return Object.assign(child, { memory: parent.memory, length: parent.length, named: parent.named });
    });
    if (sources.length > 0) this.store.copy(sources, targets);
    return children;
  }

  /** Makes room for so many positions after the lease's length, if it can. */
  reserve(lease: Lease, count: number): boolean {
    const { pool } = this;
    const tables = lease.tables as number[][];
    this.publish(lease);
    this.store.windows.forEach((window, group) => {
      const table = tables[group];
      for (let at = firstSeen(lease.length, window) - 1; table[at] >= 0; table[at--] = -1) pool.release(table[at]);
    });
    const wanted = blocksFor(lease.length + count);
    if ((wanted - tables[0].length) * tables.length > pool.available) return false;
    for (const table of tables) while (table.length < wanted) table.push(pool.take());
    return true;
  }

  /** Lets other sequences find the lease's whole blocks, as far as their tokens are known. */
  publish(lease: Lease): void {
    const known = Math.min(lease.length, lease.tokens.length);
    while ((lease.named + 1) * blockSize <= known) this.name(lease, ++lease.named * blockSize);
  }

  /** Its blocks stay until they are needed, and its last go first. */
  release(lease: Lease): void {
    if (lease.tables === undefined) return;
    this.publish(lease);
    const known = Math.min(lease.length, lease.tokens.length);
    if (known % blockSize !== 0) this.name(lease, known);
    this.letGo(lease, false);
  }

  /** For a lease whose blocks nobody will ask for. */
  discard(lease: Lease): void {
    this.letGo(lease, true);
  }

  /** For when the blocks may not hold what their names say. */
  forget(): void {
    this.pool.forgetNames();
    this.unread.length = 0;
  }

  private letGo(lease: Lease, forgets: boolean): void {
    const { tables } = lease;
    if (tables === undefined) return;
    for (let at = tables[0].length - 1; at >= 0; at--) {
      for (const table of tables) if (table[at] >= 0) this.pool.release(table[at], forgets);
    }
    for (const block of lease.memory) this.pool.release(block, forgets);
    lease.tables = undefined;
    lease.memory = [];
    lease.length = lease.named = 0;
  }

  /** At one time, by a group of a sequence that grows to this length. */
  private mostHeld(window: number, length: number): number {
    return Math.min(blocksFor(length), blocksFor(window + this.stride) + 1);
  }

  private find(lease: Lease, group: number, end: number): number | undefined {
    return this.pool.find(`${group} ${lease.nameUpTo(end)}`);
  }

  private name(lease: Lease, end: number): void {
    lease.tables?.forEach((table, group) => {
      const block = table[blocksFor(end) - 1];
      if (block >= 0) this.pool.name(block, `${group} ${lease.nameUpTo(end)}`);
    });
  }

  /** The most first blocks after which every group has all that the next token sees. */
  private sharedBlocks(lease: Lease): number {
    const { windows } = this.store;
    const missedBefore = windows.map(() => 0);
    let shared = 0;
    for (let end = blockSize; end < lease.tokens.length; end += blockSize) {
      for (const group of windows.keys()) {
        if (this.find(lease, group, end) !== undefined) continue;
        if (windows[group] === Infinity) return shared;
        missedBefore[group] = end / blockSize;
      }
      if (windows.every((window, group) => missedBefore[group] <= firstSeen(end, window))) shared = end / blockSize;
    }
    return shared;
  }

  /** A sequence that goes on from where another ended gets a copy of that one's unfinished block. */
  private copyTail(lease: Lease, tables: number[][]): void {
    for (let end = Math.min(lease.length + blockSize, lease.tokens.length) - 1; end > lease.length; end--) {
      const sources = tables.flatMap((_, group) => this.find(lease, group, end) ?? []);
      if (sources.length < tables.length) continue;
      const targets = tables.map((table) => table[table.push(this.pool.take()) - 1]);
      this.store.copy(sources, targets);
      lease.length = end;
    }
  }
}
