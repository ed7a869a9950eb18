// Node's own `fetch` ignores the proxy variables.
import type { Dispatcher } from 'undici';
import type { Proxies } from './settings.js';

interface Request {
  readonly method: string;
  readonly headers: Record<string, string>;
  readonly signal: AbortSignal;
  readonly redirect: 'manual';
}

let current: { readonly settings: string; readonly dispatcher: Dispatcher } | undefined;

export async function fetchThrough(proxies: Proxies | undefined, url: URL, request: Request): Promise<Response> {
  if (proxies === undefined) return fetch(url, request);
  // Late, since it takes a while to load. Its dispatchers do not fit the `fetch` of every version of Node.
  const undici = await import('undici');
  const settings = JSON.stringify(proxies);
  if (current?.settings !== settings) {
    // Proxies often refuse a tunnel to any port but that of https.
    current = { settings, dispatcher: new undici.EnvHttpProxyAgent({ ...proxies, proxyTunnel: false }) };
  }
  return (await undici.fetch(url, { ...request, dispatcher: current.dispatcher })) as Response;
}
