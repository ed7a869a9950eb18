// The npm package `tokenizers` holds the binaries of 13 platforms. Ours takes only those that it has an addon for.
import { copyFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './run.mjs';

/** `libc` is `gnu` or `musl`, and counts only on Linux. Returns the binary's path, where findBinary looks for it. */
export function copyTokenizers(packageFolder, { platform, arch, libc }) {
  const [from, to] = [join(root, 'node_modules', 'tokenizers'), join(packageFolder, 'prebuilds', 'tokenizers')];
  const binary = `tokenizers.${platform}-${arch}${platform === 'linux' ? `-${libc}` : ''}.node`;
  mkdirSync(to, { recursive: true });
  copyFileSync(join(from, binary), join(to, binary));
  // The package declares Apache-2.0, but its own file has only the licence of its bindings' generator.
  copyFileSync(join(from, 'LICENSE'), join(to, 'LICENSE-napi-rs'));
  copyFileSync(join(root, 'scripts', 'tokenizers-license.txt'), join(to, 'LICENSE'));
  return join(to, binary);
}
