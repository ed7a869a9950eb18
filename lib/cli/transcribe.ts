import { readFully, withFile } from '../io/files.js';
import { decodeAudio, loadTranscriber } from '../models/index.js';
import type { Transcriber } from '../models/index.js';
import { messageOf } from '../support/describe.js';
import { UsageError } from './command.js';
import type { Command } from './command.js';
import { modelCommand, parseCount } from './model.js';
import { printLine } from './output.js';

const maxFileBytes = 2 ** 32;

/** As long as a transcriber takes. */
const maxSeconds = 24 * 3600;

function checkSize(name: string, size: number): void {
  if (size > maxFileBytes) throw new Error(`${name}: is over the limit of ${maxFileBytes} bytes`);
}

async function readInput(file: string): Promise<Uint8Array> {
  if (file !== '-') {
    return await withFile(file, async (handle, size) => {
      checkSize(file, size);
      const bytes = new Uint8Array(size);
      await readFully(file, handle, bytes, 0);
      return bytes;
    });
  }
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of process.stdin as AsyncIterable<Buffer>) {
    checkSize('standard input', (size += piece.length));
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

export const transcribe: Command = modelCommand({
  summary: 'Write down the speech in audio files',
  usage: `transcribe [options] <files...>

Prints {"file": ..., "text": ..., "language": ...} on a line for each file; - is standard input.
It reads WAV itself, and other formats with ffmpeg, which is installed apart.`,
  defaultModel: 'openai/whisper-base',
  options: {
    language: { type: 'string', short: 'l', value: 'code', help: 'The language that is spoken (found from the sound)' },
    translate: { type: 'boolean', help: 'Write English, whatever is spoken' },
    timestamps: { type: 'boolean', help: 'Add "segments", each with its text, start and end in seconds' },
    beams: { type: 'string', value: 'n', help: 'How many texts to follow at once; 1 is the fastest (5)' },
  },
  async run({ values, positionals, load }) {
    if (positionals.length === 0) throw new UsageError('no files were given: see "tracefuse transcribe --help"');
    const { language, translate, timestamps } = values;
    const numBeams = parseCount('beams', values.beams);
    const options = { language, timestamps, numBeams, task: translate ? ('translate' as const) : undefined };
    let transcriber: Transcriber | undefined;
    for (const file of positionals) {
      const blame = (cause: unknown): never => {
        throw new Error(`${file === '-' ? 'standard input' : file}: ${messageOf(cause)}`, { cause });
      };
      const audio = await decodeAudio(await readInput(file), { maxSeconds }).catch(blame);
      // Only now, so that a wrong path or a missing ffmpeg is reported before a model is downloaded.
      transcriber ??= await load(loadTranscriber);
      await printLine(JSON.stringify({ file, ...(await transcriber.transcribe(audio, options).catch(blame)) }));
    }
  },
});
