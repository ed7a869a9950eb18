// From a position in the code that runs to one in the code that was written.
import { readFileSync } from 'node:fs';
import { findSourceMap, SourceMap } from 'node:module';
import type { SourceMapPayload } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** Lines and columns count from 1. */
export interface Position {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

interface LoadedMap {
  readonly map: SourceMap;
  /** What the names of its sources are relative to. */
  readonly base: URL;
}

const maps = new Map<string, LoadedMap | undefined>();

export function pathOf(location: string): string {
  return location.startsWith('file:///') ? fileURLToPath(location) : location;
}

/** Node keeps maps only under --enable-source-maps, so otherwise they are read here. Nothing is ever fetched. */
function loadMap(file: string): LoadedMap | undefined {
  const fileUrl = pathToFileURL(file);
  const known = findSourceMap(file);
  if (known) return { map: known, base: fileUrl };
  try {
    const link = [...readFileSync(file, 'utf8').matchAll(/^\/\/# sourceMappingURL=(\S+)\s*$/gm)].at(-1)?.[1];
    if (link === undefined) return undefined;
    const inline = /^data:application\/json[^,]*;base64,/.exec(link);
    const mapUrl = inline ? fileUrl : new URL(link, fileUrl);
    const text = inline ? Buffer.from(link.slice(inline[0].length), 'base64').toString() : readFileSync(mapUrl, 'utf8');
    const payload = JSON.parse(text) as SourceMapPayload;
    const root = payload.sourceRoot ? payload.sourceRoot.replace(/\/?$/, '/') : '.';
    return { map: new SourceMap(payload), base: new URL(root, mapUrl) };
  } catch {
    // The code has no file, or its map is missing or damaged. The position that ran is still of use.
    return undefined;
  }
}

export function writtenPosition(position: Position): Position {
  const { file, line, column } = position;
  if (!maps.has(file)) maps.set(file, loadMap(file));
  const loaded = maps.get(file);
  const entry = loaded?.map.findEntry(line - 1, column - 1);
  if (loaded === undefined || entry === undefined || !('originalSource' in entry)) return position;
  const { originalSource, originalLine, originalColumn } = entry;
  if (typeof originalSource !== 'string' || !URL.canParse(originalSource, loaded.base.href)) return position;
  const source = pathOf(new URL(originalSource, loaded.base).href);
  return { file: source, line: originalLine + 1, column: originalColumn + 1 };
}
