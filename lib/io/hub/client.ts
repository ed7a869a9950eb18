// The two requests that the hub gets: the facts about a file, and its bytes.
import { messageOf } from '../../support/describe.js';
import { isCommit } from './names.js';
import { fetchThrough } from './proxy.js';
import { Interruption } from './retry.js';
import { isHttp } from './settings.js';
import type { Connection } from './settings.js';

const maxRedirects = 10;
const redirectStatuses = [301, 302, 303, 307, 308];
const passingStatuses = [408, 429, 500, 502, 503, 504];

/** A file of a model at a revision. */
export interface Address {
  readonly model: string;
  readonly revision: string;
  readonly file: string;
}

export interface FileFacts {
  readonly commit: string;
  /** Names the contents. For a large file it is their SHA-256. */
  readonly etag: string;
  readonly size: number | undefined;
}

/** The hub answered, and did not give the file. */
export class HubRefusal extends Error {
  readonly status: number;
  /** The hub's own name for the cause, such as `RevisionNotFound`. */
  readonly reason: string | undefined;

  constructor({ status, headers }: Response) {
    super(`the hub answered with status ${status}`);
    this.status = status;
    this.reason = headers.get('x-error-code') ?? undefined;
  }
}

function refusalIn(response: Response): Error {
  const refusal = new HubRefusal(response);
  if (!passingStatuses.includes(response.status)) return refusal;
  const interruption = new Interruption(refusal.message);
  const seconds = response.headers.get('retry-after') ?? '';
  if (/^\d+$/.test(seconds)) interruption.retryAfterMs = Number(seconds) * 1000;
  return interruption;
}

function interrupted(cause: unknown): never {
  throw new Interruption(describeFailure(cause), { cause });
}

/** Aborts a request when the caller does, or when the hub is silent for too long. */
class Watchdog {
  private readonly controller = new AbortController();
  private readonly timer: NodeJS.Timeout;
  private readonly onAbort = (): void => this.controller.abort(this.caller?.reason);
  readonly signal = this.controller.signal;

  constructor(
    timeoutMs: number,
    private readonly caller: AbortSignal | undefined,
  ) {
    caller?.throwIfAborted();
    caller?.addEventListener('abort', this.onAbort);
    const stalled = (): void => this.controller.abort(new Error(`nothing arrived for ${timeoutMs / 1000} s`));
    this.timer = setTimeout(stalled, timeoutMs);
  }

  reset(): void {
    this.timer.refresh();
  }

  /** Also closes a response that was not read to its end. */
  stop(): void {
    clearTimeout(this.timer);
    this.caller?.removeEventListener('abort', this.onAbort);
    this.controller.abort();
  }
}

/** `fetch` says only "fetch failed" or "terminated", and keeps the reason in `cause`. */
export function describeFailure(error: unknown): string {
  const inner = error instanceof AggregateError ? (error.errors[0] as unknown) : (error as Error | undefined)?.cause;
  return inner instanceof Error ? describeFailure(inner) : messageOf(error);
}

/** The responses on the way to the file. `fetch` would follow redirects itself, but hide their headers. */
async function request(
  { endpoint, token, proxies }: Connection,
  method: 'HEAD' | 'GET',
  { model, revision, file }: Address,
  signal: AbortSignal,
  offset = 0,
): Promise<Response[]> {
  const path = [revision, ...file.split('/')].map(encodeURIComponent).join('/');
  let url = new URL(`${endpoint}/${model}/resolve/${path}`);
  const hubOrigin = url.origin;
  const responses: Response[] = [];
  while (responses.length <= maxRedirects) {
    // Sizes are those of the uncompressed file.
    const headers: Record<string, string> = { 'accept-encoding': 'identity', 'user-agent': 'tracefuse' };
    if (offset > 0) headers.range = `bytes=${offset}-`;
    if (token !== undefined && url.origin === hubOrigin) headers.authorization = `Bearer ${token}`;
    const response = await fetchThrough(proxies, url, { method, headers, signal, redirect: 'manual' }).catch(
      interrupted,
    );
    responses.push(response);
    if (response.status === 200 || response.status === 206) return responses;
    const location = response.headers.get('location');
    if (!redirectStatuses.includes(response.status) || location === null) throw refusalIn(response);
    // The hub describes a large file as it redirects to its storage, which may not take a HEAD.
    if (method === 'HEAD' && response.headers.has('x-linked-size')) return responses;
    await response.body?.cancel().catch(interrupted);
    url = new URL(location, url);
    if (!isHttp(url)) throw new Error('the hub redirected to an address that is not http or https');
  }
  throw new Error(`the hub redirected more than ${maxRedirects} times`);
}

function factsFrom(responses: readonly Response[]): FileFacts {
  const first = (name: string): string | undefined =>
    responses.find(({ headers }) => headers.has(name))?.headers.get(name) ?? undefined;
  const last = responses[responses.length - 1].headers;
  const commit = first('x-repo-commit') ?? '';
  const etag = (first('x-linked-etag') ?? last.get('etag') ?? '').replace(/^W\/|"/g, '');
  const size = first('x-linked-size') ?? (last.has('content-encoding') ? '' : (last.get('content-length') ?? ''));
  // Both become names in the cache.
  if (!isCommit(commit) || !/^[\w-]{1,128}$/.test(etag)) {
    throw new Error("the answer is not a model hub's: it has no valid X-Repo-Commit and ETag");
  }
  return { commit, etag, size: /^\d{1,15}$/.test(size) ? Number(size) : undefined };
}

export async function lookUp(connection: Connection, address: Address, signal?: AbortSignal): Promise<FileFacts> {
  const watchdog = new Watchdog(connection.lookupTimeoutMs, signal);
  try {
    return factsFrom(await request(connection, 'HEAD', address, watchdog.signal));
  } finally {
    watchdog.stop();
  }
}

/** Where in the file a body starts. A server may ignore the range that was asked for, and send all of it. */
function startOf({ status, headers }: Response): number {
  return status === 200 ? 0 : Number(/^bytes (\d+)-/.exec(headers.get('content-range') ?? '')?.[1]);
}

export async function* readBytes(
  connection: Connection,
  address: Address,
  offset: number,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const watchdog = new Watchdog(connection.stallTimeoutMs, signal);
  try {
    const responses = await request(connection, 'GET', address, watchdog.signal, offset);
    const response = responses[responses.length - 1];
    let position = startOf(response);
    if (!(position <= offset)) throw new Error('the hub sent another part of the file than was asked for');
    try {
      for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
        watchdog.reset();
        if (position + chunk.length > offset) yield chunk.subarray(Math.max(offset - position, 0));
        position += chunk.length;
      }
    } catch (error) {
      interrupted(error);
    }
  } finally {
    watchdog.stop();
  }
}
