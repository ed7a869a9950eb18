// A hub on the loopback address. Like the real one, it redirects weights to storage at another origin.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { IncomingMessage, RequestListener, Server, ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { filesIn, scratchFolder } from './scratch.js';

// The mocks are on this machine, where a developer's proxy would not find them.
for (const name of Object.keys(process.env)) if (/^(https?|all|no)_proxy$/i.test(name)) delete process.env[name];

export const hubModel = 'tests/tiny-bert';

export function digest(algorithm: 'sha1' | 'sha256', contents: string | Uint8Array): string {
  return createHash(algorithm).update(contents).digest('hex');
}

interface SeenRequest {
  readonly server: 'hub' | 'storage';
  readonly method: string | undefined;
  readonly authorization: string | undefined;
  readonly range: string | undefined;
}

export class MockHub {
  readonly requests: SeenRequest[] = [];
  /** Branches and tags, to their commits. */
  readonly refs = new Map<string, string>();
  endpoint = '';
  takesRanges = false;
  /** Many mirrors do not say why they answer with 404. */
  givesReasons = true;
  /** The form in which it lists a commit's files. A tree comes in pages of two. */
  lists: 'tree' | 'revision' | undefined;
  /** Answers in the hub's place, if it returns true. */
  intercept: ((request: IncomingMessage, response: ServerResponse) => boolean) | undefined;
  /** Sends the body of a file from storage. */
  sendWeights = (contents: Buffer, response: ServerResponse): unknown => response.end(contents);
  private readonly commits = new Map<string, Map<string, Buffer>>();
  private readonly blobs = new Map<string, Buffer>();
  private readonly servers: Server[] = [];
  private storage = '';

  private constructor(private readonly certificate?: { key: Buffer; cert: Buffer }) {}

  static async start(certificate?: { key: Buffer; cert: Buffer }): Promise<MockHub> {
    const hub = new MockHub(certificate);
    hub.endpoint = await hub.listen('hub', (request, response) => hub.resolve(request, response));
    hub.storage = await hub.listen('storage', ({ url = '', headers }, response) => {
      const blob = hub.blobs.get(url.slice(1)) ?? Buffer.alloc(0);
      const start = hub.takesRanges ? Number(/\d+/.exec(headers.range ?? '0')) : 0;
      if (start > 0) {
        response.statusCode = 206;
        response.setHeader('content-range', `bytes ${start}-${blob.length - 1}/${blob.length}`);
      }
      hub.sendWeights(blob.subarray(start), response);
    });
    return hub;
  }

  /** Makes a folder's files a new commit, and returns it. */
  publish(folder: string, revision = 'main'): string {
    const commit = digest('sha1', String(this.commits.size));
    this.commits.set(commit, new Map(filesIn(folder).map((file) => [file, readFileSync(join(folder, file))])));
    this.refs.set(revision, commit);
    return commit;
  }

  async stop(): Promise<void> {
    for (const server of this.servers.splice(0)) {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    }
  }

  private async listen(name: SeenRequest['server'], answer: RequestListener): Promise<string> {
    const server = this.certificate ? createSecureServer(this.certificate) : createServer();
    server.on('request', (request, response) => {
      const { authorization, range } = request.headers;
      this.requests.push({ server: name, method: request.method, authorization, range });
      answer(request, response);
    });
    this.servers.push(server);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return `${this.certificate ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  private list({ pathname, searchParams }: URL, response: ServerResponse): unknown {
    const [form, commit] = pathname.split('/').slice(-2);
    const files = [...(this.commits.get(commit)?.keys() ?? [])];
    if (form !== this.lists) return response.writeHead(404).end();
    if (form === 'revision')
      return response.end(JSON.stringify({ sha: commit, siblings: files.map((rfilename) => ({ rfilename })) }));
    const start = Number(searchParams.get('cursor'));
    const next = `<${this.storage}${pathname}?recursive=true&cursor=${start + 2}>; rel="next"`;
    if (start + 2 < files.length) response.setHeader('link', next);
    return response.end(JSON.stringify(files.slice(start, start + 2).map((path) => ({ type: 'file', path }))));
  }

  private resolve(request: IncomingMessage, response: ServerResponse): unknown {
    if (this.intercept?.(request, response) === true) return undefined;
    const refuse = (status: number, code: string): unknown =>
      response.writeHead(status, this.givesReasons ? { 'x-error-code': code } : {}).end();
    if (request.url?.startsWith('/api/')) return this.list(new URL(request.url, this.endpoint), response);
    const [, model, revision, file] = (/^\/(.+?)\/resolve\/([^/]+)\/(.+)$/.exec(request.url ?? '') ?? []).map(
      decodeURIComponent,
    );
    if (model !== hubModel) return refuse(401, 'RepoNotFound');
    const commit = this.refs.get(revision) ?? revision;
    if (!this.commits.has(commit)) return refuse(404, 'RevisionNotFound');
    const contents = this.commits.get(commit)?.get(file);
    if (contents === undefined) return refuse(404, 'EntryNotFound');

    response.setHeader('x-repo-commit', commit);
    if (!file.endsWith('.safetensors')) {
      return response
        .writeHead(200, { etag: `"${digest('sha1', contents)}"`, 'content-length': contents.length })
        .end(contents);
    }
    const sha256 = digest('sha256', contents);
    this.blobs.set(sha256, contents);
    const location = `${this.storage}/${sha256}`;
    return response
      .writeHead(302, { location, 'x-linked-etag': `"${sha256}"`, 'x-linked-size': contents.length })
      .end();
  }
}

const isHubVariable = (name: string): boolean => /^(HF_|HUGGING_?FACE_|TRANSFORMERS_|XDG_CACHE_HOME$)/.test(name);

/** Gives each test of a suite only the variables that it sets itself. */
export function isolateVariables(): void {
  const original = Object.entries(process.env).filter(([name]) => isHubVariable(name));
  const reset = (variables: NodeJS.ProcessEnv): void => {
    for (const name of Object.keys(process.env).filter(isHubVariable)) delete process.env[name];
    Object.assign(process.env, variables);
  };
  // A developer's own token goes to no mock.
  beforeEach(() => reset({ HF_TOKEN_PATH: join(scratchFolder(), 'token') }));
  afterEach(() => reset(Object.fromEntries(original)));
}
