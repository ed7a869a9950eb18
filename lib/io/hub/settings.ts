// The environment variables of Python's huggingface_hub, so that both share one cache and one set-up.
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { withFile } from '../files.js';

/** A longer timer would fire at once. */
const maxTimerMs = 2 ** 31 - 1;

const maxTokenBytes = 1 << 16;

export interface Proxies {
  /** Empty for none. */
  readonly httpProxy: string;
  readonly httpsProxy: string;
  readonly noProxy: string;
}

export interface Connection {
  /** With no slash at the end. */
  readonly endpoint: string;
  readonly token: string | undefined;
  /** It is that of `hf auth login`, which may have expired long ago. */
  readonly isTokenStored: boolean;
  readonly proxies: Proxies | undefined;
  /** How long to wait for the facts about a file. */
  readonly lookupTimeoutMs: number;
  /** How long a download may go without a byte. */
  readonly stallTimeoutMs: number;
}

function variable(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

function timeoutMs(name: string, defaultSeconds: number): number {
  const seconds = Number(variable(name) ?? defaultSeconds);
  if (!(seconds > 0)) throw new RangeError(`${name} must be a positive number of seconds, not "${variable(name)}"`);
  return Math.min(seconds * 1000, maxTimerMs);
}

function isOn(value: string | undefined): boolean {
  return /^(?:1|true|yes|on)$/i.test(value ?? '');
}

function absolute(path: string): string {
  return resolve(path.replace(/^~(?=\/|$)/, homedir));
}

/** As in Python, it may name other variables, which a Dockerfile or an .env file leaves unexpanded. */
function pathIn(name: string): string | undefined {
  return variable(name)?.replace(
    /\$(?:(\w+)|\{(\w+)\})/g,
    (whole, bare?: string, braced?: string) => process.env[bare ?? braced ?? ''] ?? whole,
  );
}

function inHome(name: string): string {
  return join(absolute(pathIn('HF_HOME') ?? join(pathIn('XDG_CACHE_HOME') ?? '~/.cache', 'huggingface')), name);
}

export function cacheFolder(asked: string | undefined): string {
  return absolute(asked ?? pathIn('HF_HUB_CACHE') ?? pathIn('HUGGINGFACE_HUB_CACHE') ?? inHome('hub'));
}

export function isOfflineByDefault(): boolean {
  return isOn(variable('HF_HUB_OFFLINE') ?? variable('TRANSFORMERS_OFFLINE'));
}

export function isHttp(url: URL): boolean {
  return (url.protocol === 'https:' || url.protocol === 'http:') && url.username === '' && url.password === '';
}

/** The first of these variables that is set. */
function proxyIn(...names: string[]): string {
  for (const name of names) {
    const value = variable(name.toLowerCase()) ?? variable(name);
    if (value === undefined) continue;
    // A SOCKS proxy always looks up the host's name here, which is what the `h` asks for.
    const address = value.includes('://') ? value.replace(/^socks5h:/i, 'socks5:') : `http://${value}`;
    if (/^(?:https?|socks5?):/i.test(address) && URL.canParse(address)) return address;
    throw new TypeError(`${name} must be the address of an http, https or socks5 proxy`);
  }
  return '';
}

function readProxies(): Proxies | undefined {
  const [httpProxy, httpsProxy] = [proxyIn('HTTP_PROXY', 'ALL_PROXY'), proxyIn('HTTPS_PROXY', 'ALL_PROXY')];
  const noProxy = variable('no_proxy') ?? variable('NO_PROXY') ?? '';
  return httpProxy || httpsProxy ? { httpProxy, httpsProxy, noProxy } : undefined;
}

function checkToken(source: string, token: string | undefined): string | undefined {
  if (token === undefined || /^[!-~]+$/.test(token)) return token;
  throw new TypeError(`${source} holds characters that no token has`);
}

async function readToken(): Promise<Pick<Connection, 'token' | 'isTokenStored'>> {
  if (isOn(variable('HF_HUB_DISABLE_IMPLICIT_TOKEN'))) return { token: undefined, isTokenStored: false };
  const name = ['HF_TOKEN', 'HUGGING_FACE_HUB_TOKEN'].find(variable);
  if (name !== undefined) return { token: checkToken(name, variable(name)), isTokenStored: false };
  const path = absolute(pathIn('HF_TOKEN_PATH') ?? inHome('token'));
  // A container often runs as a user who may not look into the home folder, and public models need no token.
  const text = await withFile(path, async (file, size) => (size > maxTokenBytes ? '' : file.readFile('utf8'))).catch(
    () => '',
  );
  return { token: checkToken(path, text.trim() || undefined), isTokenStored: true };
}

/** Its errors leave the values out, since they may hold secrets. */
export async function readConnection(): Promise<Connection> {
  const endpoint = (variable('HF_ENDPOINT') ?? 'https://huggingface.co').replace(/\/+$/, '');
  if (!URL.canParse(endpoint) || !isHttp(new URL(endpoint))) {
    throw new TypeError('HF_ENDPOINT must be an http or https address with no user name or password');
  }
  return {
    endpoint,
    ...(await readToken()),
    proxies: readProxies(),
    lookupTimeoutMs: timeoutMs('HF_HUB_ETAG_TIMEOUT', 10),
    stallTimeoutMs: timeoutMs('HF_HUB_DOWNLOAD_TIMEOUT', 30),
  };
}
