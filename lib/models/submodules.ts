import { Module } from '../nn/index.js';

/** The modules in a module, at any depth. */
export function* fieldsIn(owner: Module): Generator<{ owner: Module; field: string; child: Module }> {
  for (const [field, child] of Object.entries(owner) as [string, unknown][]) {
    if (!(child instanceof Module)) continue;
    yield { owner, field, child };
    yield* fieldsIn(child);
  }
}
