// Who may use the models.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { BlockList, isIP } from 'node:net';
import { ApiError } from './errors.js';
import type { ServerSettings } from './settings.js';

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

export function isLoopback(address: string): boolean {
  return isIP(address) !== 0 && loopback.check(address, isIP(address) === 6 ? 'ipv6' : 'ipv4');
}

/** A name with no dot cannot be a public site's. */
function isLocal(url: string): boolean {
  if (!URL.canParse(url)) return false;
  const name = new URL(url).hostname.replace(/^\[|\]$/g, '');
  return isIP(name) === 0 ? !name.includes('.') || name.endsWith('.localhost') : isLoopback(name);
}

const digestOf = (key: string): Buffer => createHash('sha256').update(key).digest();

export class Access {
  private readonly digests: readonly Buffer[];

  constructor(private readonly settings: Pick<ServerSettings, 'apiKeys' | 'isOpen'>) {
    this.digests = settings.apiKeys.map(digestOf);
  }

  /** The place of the request's key among the server's. */
  callerOf({ authorization = '', host = 'localhost', origin }: IncomingHttpHeaders): number {
    if (this.digests.length === 0) {
      // A web page can make a browser send requests to loopback, also under the page's own name.
      if (this.settings.isOpen || (isLocal(`http://${host}`) && (origin === undefined || isLocal(origin)))) return 0;
      throw new ApiError(403, 'With no API key, the server takes only a local Host and Origin. See --allow-no-key.');
    }
    const given = digestOf(/^Bearer +(.*)$/i.exec(authorization)?.[1] ?? '');
    const caller = this.digests.findIndex((digest) => timingSafeEqual(digest, given));
    if (caller >= 0) return caller;
    throw new ApiError(401, 'The API key is missing or wrong.', { code: 'invalid_api_key' });
  }
}
