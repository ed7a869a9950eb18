// The fields that a recorded call may have taken its weights from, each with what it held.
import { Tensor } from '../../tensor/tensor.js';
import { isModule } from '../../tensor/weights.js';

export class FieldGuards {
  private readonly owners: Record<string, unknown>[] = [];
  private readonly names: string[] = [];
  private readonly values: unknown[] = [];
  private readonly seen = new Set<object>();

  get count(): number {
    return this.names.length;
  }

  /** Those of its fields that hold a tensor or a module, or nothing yet, and likewise for those modules. */
  add(owner: object): void {
    if (this.seen.has(owner)) return;
    this.seen.add(owner);
    for (const name of Object.keys(owner)) {
      const field = Object.getOwnPropertyDescriptor(owner, name) as PropertyDescriptor;
      const value: unknown = field.value;
      if (!('value' in field) || !(value === undefined || Tensor.is(value) || isModule(value))) continue;
      this.owners.push(owner as Record<string, unknown>);
      this.names.push(name);
      this.values.push(value);
      if (isModule(value)) this.add(value);
    }
  }

  pass(): boolean {
    const { owners, names, values } = this;
    for (let at = 0; at < names.length; at++) if (owners[at][names[at]] !== values[at]) return false;
    return true;
  }
}
