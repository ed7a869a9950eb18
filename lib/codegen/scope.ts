/** A block of generated code, with the names that are defined in it. */
export class Scope {
  readonly lines: string[] = [];
  readonly names = new Map<unknown, string>();
  /** The loops that it is inside of. */
  readonly axes: number;

  constructor(
    private readonly parent?: Scope,
    opens = 0,
  ) {
    this.axes = (parent?.axes ?? 0) | opens;
  }

  /** The outermost block that is inside all these loops. What is put there comes before this one. */
  homeOf(axes: number): Scope {
    return this.parent !== undefined && (axes & this.axes & ~this.parent.axes) === 0 ? this.parent.homeOf(axes) : this;
  }

  addBlock(opening: string, body: readonly string[], closing: string): void {
    this.lines.push(opening, ...body.map((line) => `  ${line}`), closing);
  }
}
