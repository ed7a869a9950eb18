import { getOrAdd } from '../support/collections.js';

/** One graph's C++ file. Equal kernels, such as those of a model's layers, are in it once. */
export class CppLibrary {
  readonly names: string[] = [];
  private readonly positions = new Map<string, number>();

  /** Returns the kernel's position among `names`. */
  add(body: string): number {
    return getOrAdd(this.positions, body, () => this.names.push(`kernel${this.names.length}`) - 1);
  }

  get source(): string {
    const kernels = [...this.positions].map(
      ([body, at]) => `\nTF_KERNEL ${this.names[at]}(const Call& call) {\n${body}}\n`,
    );
    return `#include "generated.h"\n${kernels.join('')}`;
  }
}
