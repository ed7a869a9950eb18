// Decodes images with sharp, which is optional: its codecs are as large as the rest of an install.
import { createRequire } from 'node:module';
import { withFile } from '../io/files.js';
import type { RawImage } from '../models/index.js';
import { codeOf, messageOf } from '../support/describe.js';

/** The part of sharp that is used. */
interface Pipeline {
  rotate(): Pipeline;
  toColourspace(space: 'srgb'): Pipeline;
  raw(): Pipeline;
  toBuffer(options: { resolveWithObject: true }): Promise<{ data: Buffer; info: Omit<RawImage, 'data'> }>;
}

export type Sharp = (input: Buffer, options: { limitInputPixels: number }) => Pipeline;

const maxFileBytes = 1 << 28;

/** As many as the models take. */
const maxPixels = 1 << 26;

export function requireSharp(): Sharp {
  try {
    return createRequire(import.meta.url)('sharp') as Sharp;
  } catch (cause) {
    const problem = codeOf(cause) === 'MODULE_NOT_FOUND' ? 'is not installed' : `does not load (${messageOf(cause)})`;
    throw new Error(`images are read with sharp, which ${problem}: run "npm install sharp"`, { cause });
  }
}

export async function readImageFile(path: string): Promise<Buffer> {
  return withFile(path, (file, size) => {
    if (size > maxFileBytes) throw new Error(`${path}: ${size} bytes are over the limit of ${maxFileBytes}`);
    return file.readFile();
  });
}

/** Upright, as its EXIF orientation says. */
export async function decodeImage(sharp: Sharp, path: string, bytes: Buffer): Promise<RawImage> {
  try {
    const pipeline = sharp(bytes, { limitInputPixels: maxPixels }).rotate().toColourspace('srgb').raw();
    const { data, info } = await pipeline.toBuffer({ resolveWithObject: true });
    return { ...info, data };
  } catch (cause) {
    throw new Error(`${path}: cannot be read as an image: ${messageOf(cause)}`, { cause });
  }
}
