// One model in the cache, laid out as Python's huggingface_hub does it:
//   blobs/<etag>               contents
//   snapshots/<commit>/<file>  a link to a blob
//   .no_exist/<commit>/<file>  marks a file that the commit does not have
//   refs/<revision>            the commit of a branch or tag
//   trees/<commit>.json        all files of the commit, where Python has listed them
// Everything appears by rename, so processes share the cache with no locks.
import { lstat, mkdir, readdir, readFile, rm, stat, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { kindOf, replaceFile, stemOf } from '../files.js';
import { Config } from '../json.js';
import { matchesName } from './damage.js';
import { isCommit } from './names.js';

/**
 * What the cache knows of a file. `missing`: the commit has it, and the cache does not. `marked`: an empty mark says
 * that it is absent. Python leaves those, but so may a client that took a mirror's bare 404 for an answer.
 */
export type FileState = 'cached' | 'missing' | 'absent' | 'marked' | 'unknown';

/** Python looks only at whether a mark exists. */
const markText = 'The hub has confirmed that the commit has no such file.\n';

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

  async has(commit: string, file: string): Promise<boolean> {
    return (await kindOf(join(this.snapshot(commit), file))) === 'file';
  }

  async stateOf(commit: string, file: string): Promise<FileState> {
    if (await this.has(commit, file)) return 'cached';
    // A link whose blob is gone.
    if (await lstat(join(this.snapshot(commit), file)).catch(() => false)) return 'missing';
    const listed = await this.listOf(commit);
    if (listed !== undefined) return listed.has(file) ? 'missing' : 'absent';
    const mark = await stat(this.markOf(commit, file)).catch(() => undefined);
    if (!mark?.isFile()) return 'unknown';
    return mark.size > 0 ? 'absent' : 'marked';
  }

  /** A mark only saves a request, so a cache that cannot be written does without. */
  async markAbsent(commit: string, file: string): Promise<void> {
    await publish(this.markOf(commit, file), (temporary) => writeFile(temporary, markText)).catch(() => {});
  }

  async unmark(commit: string, file: string): Promise<void> {
    await rm(this.markOf(commit, file), { force: true }).catch(() => {});
  }

  /** `download` is called unless another commit has the same contents, and they are still right. If it throws, nothing is kept. */
  async add(
    commit: string,
    file: string,
    etag: string,
    download: (path: string, partial: string | undefined) => Promise<void>,
  ): Promise<void> {
    const blob = join(this.folder, 'blobs', etag);
    if ((await matchesName(blob, etag)) !== true) {
      await publish(blob, async (temporary) => download(temporary, await longestPartial(blob)));
    }
    const link = join(this.snapshot(commit), file);
    await publish(link, (temporary) => symlink(relative(dirname(link), blob), temporary));
  }

  private markOf(commit: string, file: string): string {
    return join(this.folder, '.no_exist', commit, file);
  }

  /** Like Python, it passes over a list that is damaged or of another version. */
  private async listOf(commit: string): Promise<Config | undefined> {
    try {
      const tree = await Config.read(join(this.folder, 'trees', `${commit}.json`));
      return tree.get('format_version') === 1 && tree.has('files') ? tree.object('files') : undefined;
    } catch {
      return undefined;
    }
  }
}
