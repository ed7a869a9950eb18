// What scripts/make-seq2seq-fixtures.py stored for Whisper.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { decodeAudio } from '../../lib/models/index.js';
import type { Audio, TranscribeOptions, Transcriber, Transcript } from '../../lib/models/index.js';
import { fixturePath } from '../models/fixtures.js';

export const speechFile = fixturePath('../speech/speech.wav');
export const tinyWhisper = fixturePath('../architectures/whisper');

export interface SpeechCase {
  /** The seconds at which the speech starts, and the rate at which it is played. */
  sound: { starts: number[]; rate?: number };
  options: TranscribeOptions;
  result: {
    text: string;
    language: string;
    /** Each segment's text, and its end if the model gave one. */
    ends?: [string, number | null][];
    chunks?: { text: string; timestamp: [number, number] }[];
  };
}

export async function soundOf({ starts, rate }: SpeechCase['sound']): Promise<Audio> {
  const said = await decodeAudio(readFileSync(speechFile));
  const sampleRate = rate ?? said.sampleRate;
  const samples = new Float32Array(Math.max(...starts) * sampleRate + said.samples.length);
  for (const start of starts) samples.set(said.samples, start * sampleRate);
  return { samples, sampleRate };
}

/** All run at once. */
export async function assertTranscribes(transcriber: Transcriber, cases: SpeechCase[]): Promise<Transcript[]> {
  const found = await Promise.all(
    cases.map(async ({ sound, options }) => await transcriber.transcribe(await soundOf(sound), options)),
  );
  assert.deepEqual(
    found.map(({ text, language, segments }, at) => ({
      text,
      language,
      ends: segments?.map((each, index) => [each.text, cases[at].result.ends?.[index]?.[1] === null ? null : each.end]),
    })),
    cases.map(({ result: { text, language, ends } }) => ({ text, language, ends })),
  );
  assert.equal(transcriber.stats().heldCacheBytes, 0);
  return found;
}
