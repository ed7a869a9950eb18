// What may be a name on the hub. These become paths in the cache, so none of them can lead out of it.
import { isPathWithin } from '../files.js';

const maxRevisionLength = 255;

/** `name` or `owner/name`. The cache writes the slash as `--`. */
export function isModelName(name: string): boolean {
  return /^(?:\w[\w.-]{0,95}\/)?\w[\w.-]{0,95}$/.test(name) && !/--|\.\./.test(name);
}

/** A branch, a tag, a commit, or a reference such as `refs/pr/1`. */
export function isRevision(revision: string): boolean {
  return revision.length <= maxRevisionLength && /^[\w.+@/-]+$/.test(revision) && isPathWithin(revision);
}

export function isCommit(revision: string): boolean {
  return /^[0-9a-f]{40}$/.test(revision);
}
