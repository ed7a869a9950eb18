// Every op, by its name. A stored graph and a cached program name their ops, so no two may share one.
import type { Op } from './node.js';

const ops = new Map<string, Op>();

export function defineOp<Attrs>(fields: Omit<Op<Attrs>, 'label'>): Op<Attrs> {
  const { name } = fields;
  if (ops.has(name)) throw new Error(`two ops are named ${name}`);
  const op = { ...fields, label: labelOf(name) };
  ops.set(name, op);
  return op;
}

export function labelOf(name: string): string {
  return name.split('.')[0];
}

export function opNamed(name: string): Op | undefined {
  return ops.get(name);
}

export function allOps(): Op[] {
  return [...ops.values()];
}
