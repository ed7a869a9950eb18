// One model in the cache, laid out as Python's huggingface_hub does it:
//   blobs/<etag>               contents
//   snapshots/<commit>/<file>  a link to a blob
//   .no_exist/<commit>/<file>  marks a file that the commit does not have
//   refs/<revision>            the commit of a branch or tag
// Everything appears by rename, so processes share the cache with no locks.
import { mkdir, readdir, readFile, stat, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { kindOf, replaceFile, stemOf } from '../files.js';
import { isCommit } from './names.js';

async function publish(path: string, create: (temporary: string) => Promise<void>): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await replaceFile(path, create);
}

/** The longest start of a blob that another download has written, whether ours or Python's. */
async function longestPartial(blob: string): Promise<string | undefined> {
  let longest: { path?: string; size: number } = { size: 0 };
  for (const name of await readdir(dirname(blob))) {
    if (!name.startsWith(`${stemOf(blob)}.`)) continue;
    const path = join(dirname(blob), name);
    const found = await stat(path).catch(() => undefined);
    if (found?.isFile() && found.size > longest.size) longest = { path, size: found.size };
  }
  return longest.path;
}

export class ModelCache {
  readonly folder: string;

  constructor(cacheFolder: string, model: string) {
    this.folder = join(cacheFolder, `models--${model.replace('/', '--')}`);
  }

  snapshot(commit: string): string {
    return join(this.folder, 'snapshots', commit);
  }

  async commitOf(revision: string): Promise<string | undefined> {
    if (isCommit(revision)) return revision;
    const path = join(this.folder, 'refs', revision);
    const commit = (await kindOf(path)) === 'file' ? (await readFile(path, 'latin1')).trim() : '';
    return isCommit(commit) ? commit : undefined;
  }

  async setCommit(revision: string, commit: string): Promise<void> {
    if ((await this.commitOf(revision)) === commit) return;
    await publish(join(this.folder, 'refs', revision), (temporary) => writeFile(temporary, commit));
  }

  async stateOf(commit: string, file: string): Promise<'cached' | 'absent' | 'unknown'> {
    if ((await kindOf(join(this.snapshot(commit), file))) === 'file') return 'cached';
    return (await kindOf(join(this.folder, '.no_exist', commit, file))) === 'file' ? 'absent' : 'unknown';
  }

  async markAbsent(commit: string, file: string): Promise<void> {
    await publish(join(this.folder, '.no_exist', commit, file), (temporary) => writeFile(temporary, ''));
  }

  /** `download` is called unless another commit has the same contents. If it throws, nothing is kept. */
  async add(
    commit: string,
    file: string,
    etag: string,
    download: (path: string, partial: string | undefined) => Promise<void>,
  ): Promise<void> {
    const blob = join(this.folder, 'blobs', etag);
    if ((await kindOf(blob)) !== 'file') {
      await publish(blob, async (temporary) => download(temporary, await longestPartial(blob)));
    }
    const link = join(this.snapshot(commit), file);
    await publish(link, (temporary) => symlink(relative(dirname(link), blob), temporary));
  }
}
