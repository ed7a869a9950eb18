// The line of the user's code that an op or a read came from. Taking a stack is slow, so only a miss does. It builds no
// text, and a source map is read only when the line is shown.
import { dirname, join, sep } from 'node:path';
import { getOrAdd } from '../support/collections.js';
import { writtenPosition, pathOf } from './source-maps.js';
import type { Position } from './source-maps.js';

export interface Site {
  readonly file: string;
  readonly line: number;
}

export const unknownSite: Site = { file: 'unknown', line: 0 };

const framesNeeded = 16;

const framePattern = /^\s+at (?:.*? \()?(.+?):(\d+):(\d+)\)?$/m;

export function formatSite({ file, line }: Site): string {
  return `${file}:${line}`;
}

const keepFrames = (_: Error, frames: NodeJS.CallSite[]): NodeJS.CallSite[] => frames;

/** The first is in this function. They hold their receivers, so they must not be kept. */
function takeFrames(): readonly NodeJS.CallSite[] {
  const [limit, format]: unknown[] = [Error.stackTraceLimit, Reflect.get(Error, 'prepareStackTrace')];
  const holder: { stack?: unknown } = {};
  try {
    // By Reflect, which does not throw where Error is frozen.
    Reflect.set(Error, 'stackTraceLimit', framesNeeded);
    Reflect.set(Error, 'prepareStackTrace', keepFrames);
    Error.captureStackTrace(holder);
    return Array.isArray(holder.stack) ? (holder.stack as NodeJS.CallSite[]) : [];
  } finally {
    Reflect.set(Error, 'stackTraceLimit', limit);
    Reflect.set(Error, 'prepareStackTrace', format);
  }
}

/** A test runner or loader that transforms code in memory has the only map, and applies it when it prints a stack. */
function printedPosition(frame: NodeJS.CallSite): Position | undefined {
  const printed: unknown = Error.prepareStackTrace?.(new Error(), [frame]);
  const [, location, line, column] = (typeof printed === 'string' && framePattern.exec(printed)) || [];
  return location === undefined ? undefined : { file: pathOf(location), line: Number(line), column: Number(column) };
}

function siteOf(frame: NodeJS.CallSite): Site {
  const ran = {
    file: pathOf(frame.getFileName() ?? ''),
    line: frame.getLineNumber() ?? 0,
    column: frame.getColumnNumber() ?? 0,
  };
  const printed = printedPosition(frame);
  let origin = printed !== undefined && formatSite(printed) !== formatSite(ran) ? printed : undefined;
  return {
    get file() {
      return (origin ??= writtenPosition(ran)).file;
    },
    get line() {
      return (origin ??= writtenPosition(ran)).line;
    },
  };
}

/** Tells this package's frames from the user's, wherever it is installed, and in a bundle that has a source map. */
class Frames {
  private readonly ownScript: string | undefined;
  private readonly ownFile: string;
  private readonly ownFolders: readonly string[];
  private readonly scripts = new Map<string, Map<number, Site | null> | null>();

  constructor(own: NodeJS.CallSite) {
    this.ownScript = own.getFileName() ?? undefined;
    this.ownFile = siteOf(own).file;
    this.ownFolders = ['capture', 'tensor', 'nn'].map((name) => join(dirname(this.ownFile), '..', name) + sep);
  }

  /** Null for a frame that is not the user's. */
  siteAt(frame: NodeJS.CallSite): Site | null {
    const script = frame.getFileName();
    if (!script) return null;
    const sites = getOrAdd(this.scripts, script, () => (this.isOwn(pathOf(script), false) ? null : new Map()));
    if (sites === null) return null;
    return getOrAdd(sites, frame.getPosition(), () => {
      const site = siteOf(frame);
      return script === this.ownScript && this.isOwn(site.file, true) ? null : site;
    });
  }

  private isOwn(file: string, mapped: boolean): boolean {
    if (file.startsWith('node:') || (mapped && file === this.ownFile)) return true;
    return this.ownFolders.some((folder) => file.startsWith(folder));
  }
}

let known: Frames | undefined;

export function userSite(): Site {
  const frames = takeFrames();
  for (const frame of frames) {
    const site = (known ??= new Frames(frames[0])).siteAt(frame);
    if (site !== null) return site;
  }
  return unknownSite;
}
