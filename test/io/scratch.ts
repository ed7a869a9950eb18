import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const root = mkdtempSync(join(tmpdir(), 'tracefuse-files-'));
process.on('exit', () => rmSync(root, { recursive: true, force: true }));

/** A new, empty folder, which goes when the tests end. */
export function scratchFolder(): string {
  return mkdtempSync(join(root, 'case-'));
}

/** Relative paths, at any depth. */
export function filesIn(folder: string): string[] {
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  return paths.filter((path) => statSync(join(folder, path)).isFile()).sort();
}
