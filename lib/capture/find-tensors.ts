// Finds the tensors in arguments and results without running any of the user's code: no getter, no Proxy trap.
// Missing one is safe. An argument then counts as captured, and a result as an escape.
import { types } from 'node:util';
import { TensorHolder } from '../tensor/tensor-holder.js';
import { Tensor } from '../tensor/tensor.js';

const maxDepth = 16;
const maxVisits = 65_536;

/** An array that starts with this many other values is data, not a list of tensors. */
const maxLeadingPrimitives = 32;

/** A container that took this many visits and had no tensor, such as a vocabulary, is not searched again. */
const visitsWorthRemembering = 1024;
const withoutTensors = new WeakSet<object>();

class Search {
  readonly found: Tensor[] = [];
  private seen: Set<object> | undefined;
  private visits = 0;

  visit(value: unknown, depth: number): void {
    if (typeof value !== 'object' || value === null) return;
    if (Tensor.is(value)) this.found.push(value);
    else if (TensorHolder.is(value)) this.found.push(...value.tensors);
    else if (depth < maxDepth && !types.isProxy(value) && this.seen?.has(value) !== true) this.enter(value, depth + 1);
  }

  private enter(container: object, depth: number): void {
    if (withoutTensors.has(container)) return;
    const visitsBefore = this.visits;
    const foundBefore = this.found.length;
    this.visitItems(container, depth);
    if (this.visits - visitsBefore < visitsWorthRemembering || this.found.length > foundBefore) return;
    withoutTensors.add(container);
    // The tensors beside it are then found in this call as they will be in the next.
    this.visits = visitsBefore;
  }

  private visitItems(container: object, depth: number): void {
    // Only nested containers are remembered, which is enough to end a cycle and spares the usual call a Set.
    if (depth > 1) (this.seen ??= new Set()).add(container);
    if (Array.isArray(container)) {
      let hasObjects = false;
      for (let index = 0; index < container.length && (hasObjects || index < maxLeadingPrimitives); index++) {
        if (this.visits++ > maxVisits) return;
        const item: unknown = Object.getOwnPropertyDescriptor(container, index)?.value;
        hasObjects ||= typeof item === 'object';
        this.visit(item, depth);
      }
      return;
    }
    const prototype: unknown = Object.getPrototypeOf(container);
    if ((prototype !== Object.prototype && prototype !== null) || types.isModuleNamespaceObject(container)) return;
    for (const key of Object.keys(container)) {
      if (this.visits++ > maxVisits) return;
      this.visit(Object.getOwnPropertyDescriptor(container, key)?.value, depth);
    }
  }
}

export function findTensors(values: readonly unknown[]): Tensor[] {
  const search = new Search();
  for (const value of values) search.visit(value, 0);
  return search.found;
}
