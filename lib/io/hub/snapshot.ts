import { join } from 'node:path';
import { ModelCache } from './cache.js';
import { describeFailure, HubRefusal, lookUp, readBytes } from './client.js';
import type { Address, FileFacts } from './client.js';
import { saveVerified } from './download.js';
import type { Download } from './download.js';
import { isCommit } from './names.js';
import { Retries } from './retry.js';
import { cacheFolder, isOfflineByDefault, readConnection } from './settings.js';
import type { Connection } from './settings.js';

export interface DownloadProgress {
  /** Its path in the model, such as `model.safetensors`. */
  file: string;
  /** Bytes so far. */
  loaded: number;
  /** Undefined if the hub does not say. */
  total: number | undefined;
}

export interface HubOptions {
  /** A branch, tag or commit. The default is `main`. */
  revision?: string;
  /** By default, the cache of Python's huggingface_hub. */
  cacheDir?: string;
  /** Uses only what is cached. The default comes from `HF_HUB_OFFLINE`. */
  offline?: boolean;
  /** Called as a file downloads, and not for one that is cached. */
  onProgress?: (progress: DownloadProgress) => void;
  signal?: AbortSignal;
}

/** A connection, or the reason why there is none. */
type Access = Connection | string;

function lookUpPatiently(connection: Connection, address: Address, signal?: AbortSignal): Promise<FileFacts> {
  return new Retries(signal).run(() => lookUp(connection, address, signal));
}

/** The cache remembers this for good, so a model or a commit that has gone must not count. A mirror may give no reason. */
function isAbsence(error: unknown): boolean {
  return error instanceof HubRefusal && error.status === 404 && (error.reason ?? 'EntryNotFound') === 'EntryNotFound';
}

function explainFailure(error: unknown, { endpoint, proxies }: Connection, revision: string, file: string): string {
  if (!(error instanceof HubRefusal) || ![401, 403, 404].includes(error.status)) {
    return `${endpoint} cannot be reached${proxies ? ' with HTTPS_PROXY, HTTP_PROXY and NO_PROXY as they are' : ''}: ${describeFailure(error)}`;
  }
  if (error.reason === 'RevisionNotFound') return `it has no revision "${revision}" on ${endpoint}`;
  if (error.reason === 'EntryNotFound') return `it has no ${file} on ${endpoint}`;
  if (error.reason === 'GatedRepo') return `it is gated: accept its terms on ${endpoint}, and set HF_TOKEN`;
  const atRevision = revision === 'main' ? '' : ` at revision "${revision}"`;
  const advice = 'check the name, and set HF_TOKEN if it is private';
  return `there is no such folder, and no such model${atRevision} on ${endpoint} (status ${error.status}): ${advice}`;
}

/** The files of a hub model at one commit, each downloaded when it is first asked for. */
export class Snapshot {
  readonly folder: string;

  private constructor(
    private readonly model: string,
    private readonly revision: string,
    private readonly commit: string,
    private readonly cache: ModelCache,
    private readonly access: Access,
    private readonly options: HubOptions,
  ) {
    this.folder = cache.snapshot(commit);
  }

  /** The hub names a revision's commit when it is asked about a file: `probe` is one that the model must have. */
  static async open(model: string, probe: string, options: HubOptions): Promise<Snapshot> {
    const { revision = 'main', offline = isOfflineByDefault(), signal } = options;
    const cache = new ModelCache(cacheFolder(options.cacheDir), model);
    const at = (commit: string, access: Access): Snapshot =>
      new Snapshot(model, revision, commit, cache, access, options);
    const known = await cache.commitOf(revision);
    const isCached = known !== undefined && (await cache.stateOf(known, probe)) === 'cached';
    const cachedOnly = (reason: string): Snapshot => {
      if (isCached) return at(known, reason);
      throw new Error(`cannot load "${model}", which is not in the cache: ${reason}`);
    };

    if (offline) return cachedOnly('offline mode is on');
    const connection = readConnection();
    if (isCommit(revision) && isCached) return at(revision, connection);
    try {
      // With a commit to fall back on, a hub that is down delays nobody for long.
      return at(
        (await (isCached ? lookUp : lookUpPatiently)(connection, { model, revision, file: probe }, signal)).commit,
        connection,
      );
    } catch (error) {
      signal?.throwIfAborted();
      return cachedOnly(explainFailure(error, connection, revision, probe));
    }
  }

  /** The path of a file, or undefined if the model does not have it. */
  async find(file: string): Promise<string | undefined> {
    const state = await this.cache.stateOf(this.commit, file);
    const exists = state === 'unknown' ? await this.fetch(file) : state === 'cached';
    return exists ? join(this.folder, file) : undefined;
  }

  async isOutOfReach(file: string): Promise<boolean> {
    return typeof this.access === 'string' && (await this.cache.stateOf(this.commit, file)) === 'unknown';
  }

  /** Points the revision at this commit. Until then, an older commit that is complete stays the one to fall back on. */
  async remember(): Promise<void> {
    await this.cache.setCommit(this.revision, this.commit);
  }

  private async fetch(file: string): Promise<boolean> {
    const { model, commit, cache, access, options } = this;
    // Taking the file for absent could change the model's results.
    if (typeof access === 'string') throw new Error(`${file} of "${model}" is not in the cache, and ${access}`);
    const address = { model, revision: commit, file };
    try {
      const facts = await lookUpPatiently(access, address, options.signal).catch(
        (error: unknown): FileFacts | undefined => {
          if (isAbsence(error)) return undefined;
          throw error;
        },
      );
      if (facts === undefined) {
        await cache.markAbsent(commit, file);
        return false;
      }
      const download: Download = {
        facts,
        signal: options.signal,
        readFrom: (offset) => readBytes(access, address, offset, options.signal),
        report: (loaded) => options.onProgress?.({ file, loaded, total: facts.size }),
      };
      await cache.add(commit, file, facts.etag, (path, partial) => saveVerified(download, path, partial));
      return true;
    } catch (cause) {
      options.signal?.throwIfAborted();
      throw new Error(`the download of ${file} of "${model}" failed: ${describeFailure(cause)}`, { cause });
    }
  }
}
