// Which blocks of a cache are held, and which only keep keys and values that a later sequence may ask for by name.

export class BlockPool {
  /** For each block that has ever been used. The others have not taken up memory yet. */
  private readonly holders: number[] = [];
  private readonly names = new Map<number, string>();
  private readonly blocks = new Map<string, number>();
  private readonly empty: number[] = [];
  /** Named and not held, the one that was released longest ago first. */
  private readonly idle = new Set<number>();

  constructor(
    readonly capacity: number,
    /** From so many idle blocks on, one is overwritten in preference to a block that has never been used. */
    private readonly mostIdle: number,
  ) {}

  get held(): number {
    return this.holders.length - this.empty.length - this.idle.size;
  }

  get available(): number {
    return this.capacity - this.held;
  }

  /** One must be available. */
  take(): number {
    const { holders, idle } = this;
    const isFresh = holders.length < this.capacity && idle.size < this.mostIdle;
    const block = this.empty.pop() ?? (isFresh ? holders.length : this.evict());
    holders[block] = 1;
    return block;
  }

  hold(block: number): void {
    if (this.holders[block]++ === 0) this.idle.delete(block);
  }

  /** With `forgets`, a block that nobody else holds loses its name. */
  release(block: number, forgets = false): void {
    if (--this.holders[block] > 0) return;
    if (forgets) this.unname(block);
    if (this.names.has(block)) this.idle.add(block);
    else this.empty.push(block);
  }

  find(name: string): number | undefined {
    return this.blocks.get(name);
  }

  /** The first block to get a name keeps it. */
  name(block: number, name: string): void {
    if (this.blocks.has(name) || this.names.has(block)) return;
    this.blocks.set(name, block);
    this.names.set(block, name);
  }

  forgetNames(): void {
    for (const block of this.idle) this.empty.push(block);
    for (const each of [this.idle, this.names, this.blocks]) each.clear();
  }

  private evict(): number {
    const [block] = this.idle;
    this.idle.delete(block);
    this.unname(block);
    return block;
  }

  private unname(block: number): void {
    this.blocks.delete(this.names.get(block) as string);
    this.names.delete(block);
  }
}
