import { open } from 'node:fs/promises';
import { fileError } from '../io/files.js';
import { UsageError } from './command.js';
import { readLines } from './lines.js';

/** The texts of a command, in groups. Opens a file now, so that a wrong path is reported before a model is downloaded. */
export async function openTexts(
  command: string,
  texts: string[],
  file: string | undefined,
): Promise<AsyncIterable<string[]> | string[][]> {
  if (texts.length > 0) {
    if (file !== undefined) throw new UsageError('give texts or --file, not both');
    return [texts];
  }
  if (file === undefined && process.stdin.isTTY)
    throw new UsageError(`no texts were given: see "tracefuse ${command} --help"`);
  if (file === undefined || file === '-') return readLines('standard input', process.stdin);
  const handle = await open(file).catch((error: unknown) => {
    throw fileError(file, error);
  });
  return readLines(file, handle.createReadStream());
}
