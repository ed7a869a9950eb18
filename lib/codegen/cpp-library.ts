import type { Module } from '../program/program.js';
import type { PrintedKernel } from './cpp-kernel.js';
import { doubleLiteral } from './cpp-names.js';
import { KernelSet } from './kernel-set.js';

/** One graph's C++ file. Equal kernels, such as those of a model's layers, are in it once. */
export class CppLibrary {
  private readonly kernels = new KernelSet();

  /** Returns the kernel's position among the module's names. */
  add({ body, parameters }: PrintedKernel, costlyConstants: string): number {
    return this.kernels.add(body, { body }, parameters.scalars, costlyConstants);
  }

  toModule(): Module {
    const kernels = this.kernels.spelled((at, value) =>
      value === undefined ? `call.scalars[${at}]` : doubleLiteral(value),
    );
    const names = kernels.map((_, at) => `kernel${at}`);
    const definitions = kernels.map(({ body }, at) => `\nTF_KERNEL ${names[at]}(const Call& call) {\n${body}}\n`);
    return { source: `#include "generated.h"\n${definitions.join('')}`, names };
  }
}
