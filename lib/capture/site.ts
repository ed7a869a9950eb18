// The line of the user's code that an op or a read came from. Taking a stack is slow, so only a miss does.
import { fileURLToPath } from 'node:url';

export interface Site {
  readonly file: string;
  readonly line: number;
}

export const unknownSite: Site = { file: 'unknown', line: 0 };

const framesNeeded = 16;

/** A frame names its file by URL, or by path once a source map has been applied. */
const notTheUsers = ['capture', 'tensor', 'nn']
  .map((name) => new URL(`../${name}/`, import.meta.url))
  .flatMap((folder) => [folder.href, fileURLToPath(folder)])
  .concat('node:');

const framePattern = /^\s+at (?:.*? \()?(.+?):(\d+):\d+\)?$/;

export function formatSite({ file, line }: Site): string {
  return `${file}:${line}`;
}

export function userSite(): Site {
  const limit = Error.stackTraceLimit;
  // By Reflect, which does not throw where Error is frozen.
  Reflect.set(Error, 'stackTraceLimit', framesNeeded);
  const { stack } = new Error();
  Reflect.set(Error, 'stackTraceLimit', limit);
  for (const frame of typeof stack === 'string' ? stack.split('\n') : []) {
    const [, location, line] = framePattern.exec(frame) ?? [];
    if (location === undefined || notTheUsers.some((prefix) => location.startsWith(prefix))) continue;
    return { file: location.startsWith('file:///') ? fileURLToPath(location) : location, line: Number(line) };
  }
  return unknownSite;
}
