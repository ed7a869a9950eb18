// The environment variables of Python's huggingface_hub, so that both share one cache and one set-up.
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** A longer timer would fire at once. */
const maxTimerMs = 2 ** 31 - 1;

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

export function cacheFolder(asked: string | undefined): string {
  const home = variable('HF_HOME') ?? join(variable('XDG_CACHE_HOME') ?? '~/.cache', 'huggingface');
  const folder = asked ?? variable('HF_HUB_CACHE') ?? join(home, 'hub');
  return resolve(folder.replace(/^~(?=\/|$)/, homedir));
}

export function isOfflineByDefault(): boolean {
  return /^(?:1|true|yes|on)$/i.test(variable('HF_HUB_OFFLINE') ?? '');
}

export function isHttp(url: URL): boolean {
  return (url.protocol === 'https:' || url.protocol === 'http:') && url.username === '' && url.password === '';
}

function proxyIn(name: string): string {
  const value = variable(name.toLowerCase()) ?? variable(name);
  if (value === undefined) return '';
  const address = value.includes('://') ? value : `http://${value}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return address;
  throw new TypeError(`${name} must be the address of an http or https proxy`);
}

function readProxies(): Proxies | undefined {
  const [httpProxy, httpsProxy] = [proxyIn('HTTP_PROXY'), proxyIn('HTTPS_PROXY')];
  const noProxy = variable('no_proxy') ?? variable('NO_PROXY') ?? '';
  return httpProxy || httpsProxy ? { httpProxy, httpsProxy, noProxy } : undefined;
}

/** Its errors leave the values out, since they may hold secrets. */
export function readConnection(): Connection {
  const endpoint = (variable('HF_ENDPOINT') ?? 'https://huggingface.co').replace(/\/+$/, '');
  if (!URL.canParse(endpoint) || !isHttp(new URL(endpoint))) {
    throw new TypeError('HF_ENDPOINT must be an http or https address with no user name or password');
  }
  const token = variable('HF_TOKEN');
  if (token !== undefined && !/^[!-~]+$/.test(token))
    throw new TypeError('HF_TOKEN holds characters that no token has');
  return {
    endpoint,
    token,
    proxies: readProxies(),
    lookupTimeoutMs: timeoutMs('HF_HUB_ETAG_TIMEOUT', 10),
    stallTimeoutMs: timeoutMs('HF_HUB_DOWNLOAD_TIMEOUT', 30),
  };
}
