// The fields that a recorded call may have read, each with what it held.
import { Tensor } from '../../tensor/tensor.js';
import { isModule } from '../../tensor/weights.js';
import { isContainer, maxDepth, maxTokens } from './call-key.js';

function dataFieldsOf(owner: object): [string, unknown][] {
  return Object.keys(owner).flatMap((name): [string, unknown][] => {
    const field = Object.getOwnPropertyDescriptor(owner, name) as PropertyDescriptor;
    return 'value' in field ? [[name, field.value]] : [];
  });
}

export class FieldGuards {
  private readonly owners: Record<string, unknown>[] = [];
  private readonly names: string[] = [];
  private readonly values: unknown[] = [];
  private readonly seen = new Set<object>();

  get count(): number {
    return this.names.length;
  }

  /** Those of its fields that hold a tensor or a module, or nothing yet, and likewise for those modules. */
  addWeights(owner: object): void {
    if (this.seen.has(owner)) return;
    this.seen.add(owner);
    for (const [name, value] of dataFieldsOf(owner)) {
      if (value === undefined || value === null || Tensor.is(value) || isModule(value)) this.add(owner, name, value);
      if (isModule(value)) this.addWeights(value);
    }
  }

  /** Every field, and those of the modules, arrays and plain objects in them. For an argument, before the call. */
  addAll(owner: object, depth = 0): void {
    if (this.seen.has(owner)) return;
    this.seen.add(owner);
    if (Array.isArray(owner)) this.add(owner, 'length', owner.length);
    for (const [name, value] of dataFieldsOf(owner)) {
      this.add(owner, name, value);
      if (isModule(value)) this.addAll(value, depth);
      else if (depth < maxDepth && this.hasRoomFor(value)) this.addAll(value, depth + 1);
    }
  }

  pass(): boolean {
    const { owners, names, values } = this;
    for (let at = 0; at < names.length; at++) if (!Object.is(owners[at][names[at]], values[at])) return false;
    return true;
  }

  /** A large table, such as a vocabulary, would cost each replay more than the function does. */
  private hasRoomFor(value: unknown): value is object {
    if (typeof value !== 'object' || value === null || !isContainer(value)) return false;
    return this.count + (Array.isArray(value) ? value : Object.keys(value)).length <= maxTokens;
  }

  private add(owner: object, name: string, value: unknown): void {
    this.owners.push(owner as Record<string, unknown>);
    this.names.push(name);
    this.values.push(value);
  }
}
