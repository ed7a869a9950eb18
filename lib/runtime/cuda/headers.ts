// NVRTC is given no include path, so a module carries the headers that it needs, and its cache key covers them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { getOrAdd } from '../../support/collections.js';
import { packageRoot } from '../addon-file.js';

const texts = new Map<string, string>();

function textOf(header: string): string {
  return getOrAdd(texts, header, () =>
    readFileSync(join(packageRoot, 'native', 'cuda', 'device', header), 'utf8').replace('#pragma once\n', ''),
  );
}

/** Replaces each `#include` of a header, named from native/cuda/device, with its text, the first time that it is met. */
export function inlineHeaders(source: string, included = new Set<string>()): string {
  return source.replaceAll(/^#include "([\w./]+\.h)"\n/gm, (_, header: string) =>
    included.has(header) ? '' : inlineHeaders(textOf(header), included.add(header)),
  );
}
