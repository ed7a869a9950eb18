// The requests that the hub gets: the facts about a file, its bytes, and the answers of its API.
import { messageOf } from '../../support/describe.js';
import { isCommit } from './names.js';
import { fetchThrough } from './proxy.js';
import { Interruption } from './retry.js';
import { isHttp } from './settings.js';
import type { Connection } from './settings.js';

const maxRedirects = 10;
const maxAnswerBytes = 32 << 20;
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

/** A limit that is used up looks like `"resolvers";r=0;t=55`. Its seconds are rounded down. */
function secondsToWait({ status, headers }: Response): number | undefined {
  const limits = status === 429 ? (headers.get('ratelimit') ?? '').split(',') : [];
  const resets = limits.flatMap(
    (limit) => (/;\s*r\s*=\s*0\b/.test(limit) && /;\s*t\s*=\s*(\d+)/.exec(limit)?.[1]) || [],
  );
  if (resets.length > 0) return Math.max(...resets.map(Number)) + 1;
  const seconds = headers.get('retry-after') ?? '';
  return /^\d+$/.test(seconds) ? Number(seconds) : undefined;
}

function refusalIn(response: Response): Error {
  const refusal = new HubRefusal(response);
  if (!passingStatuses.includes(response.status)) return refusal;
  const seconds = secondsToWait(response);
  if (seconds === undefined) return new Interruption(refusal.message);
  const interruption = new Interruption(`${refusal.message}, and asks for a wait of ${seconds} s`);
  interruption.retryAfterMs = seconds * 1000;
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

function pathOf({ model, revision, file }: Address): string {
  return `${model}/resolve/${[revision, ...file.split('/')].map(encodeURIComponent).join('/')}`;
}

/** The responses on the way to the file. `fetch` would follow redirects itself, but hide their headers. */
async function request(
  connection: Connection,
  method: 'HEAD' | 'GET',
  path: string,
  signal: AbortSignal,
  offset = 0,
): Promise<Response[]> {
  const { endpoint, token, isTokenStored, proxies } = connection;
  let url = new URL(`${endpoint}/${path}`);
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
    if (response.status === 401 && isTokenStored && 'authorization' in headers) {
      // A login that has expired must not stand in the way of a public model.
      await response.body?.cancel().catch(interrupted);
      return request({ ...connection, token: undefined }, method, path, signal, offset);
    }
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
    return factsFrom(await request(connection, 'HEAD', pathOf(address), watchdog.signal));
  } finally {
    watchdog.stop();
  }
}

export interface Page {
  readonly json: unknown;
  /** The query of the page after it. Only that is taken, since a mirror may pass on the address of its source. */
  readonly nextQuery: string | undefined;
}

export async function askApi(connection: Connection, path: string, signal?: AbortSignal): Promise<Page> {
  const watchdog = new Watchdog(connection.stallTimeoutMs, signal);
  try {
    const responses = await request(connection, 'GET', `api/${path}`, watchdog.signal);
    const { body, headers } = responses[responses.length - 1];
    const chunks: Uint8Array[] = [];
    let size = 0;
    try {
      for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
        watchdog.reset();
        if ((size += chunk.length) > maxAnswerBytes) break;
        chunks.push(chunk);
      }
    } catch (error) {
      interrupted(error);
    }
    if (size > maxAnswerBytes) throw new Error(`the answer is over the limit of ${maxAnswerBytes} bytes`);
    const next = /<([^>]*)>[^,]*\brel="?next\b/.exec(headers.get('link') ?? '')?.[1];
    const nextQuery = next === undefined ? undefined : new URL(next, connection.endpoint).search;
    return { json: JSON.parse(Buffer.concat(chunks).toString()), nextQuery };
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
    const responses = await request(connection, 'GET', pathOf(address), watchdog.signal, offset);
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
