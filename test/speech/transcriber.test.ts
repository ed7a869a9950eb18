import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { loadGenerator, loadTranscriber, QueueFullError } from '../../lib/models/index.js';
import type { Audio, TranscribeOptions, Transcriber } from '../../lib/models/index.js';
import { findLanguage } from '../../lib/models/speech/languages.js';
import { LogMel } from '../../lib/models/speech/log-mel.js';
import { Resampled } from '../../lib/models/speech/resample.js';
import { splitWindow } from '../../lib/models/speech/timestamps.js';
import { runCommand } from '../cli/run-command.js';
import { editedModel } from '../models/edited-model.js';
import type { Edit } from '../models/edited-model.js';
import { assertRowsClose, floats } from '../models/fixtures.js';
import { resultsOf } from '../models/tiny-models.js';
import { assertTranscribes, soundOf, speechFile, tinyWhisper } from './fixtures.js';
import type { SpeechCase } from './fixtures.js';

type Table = Record<string, string>;

const stored = resultsOf<{ cases: SpeechCase[]; resampled: Table; features: string; languages: Table }>('whisper');
const { signal } = new AbortController();
const loadWith = (edits: Record<string, Edit>) => loadTranscriber(editedModel(edits, tinyWhisper));

describe("Whisper's features", () => {
  it('are resampled as by torchaudio, in any parts', async () => {
    const { samples } = await soundOf({ starts: [0] });
    for (const [rate, expected] of Object.entries(stored.resampled)) {
      const sound = new Resampled(samples.subarray(6000, 6400), Number(rate), 16000);
      const found = new Float32Array(sound.length);
      await sound.read(found.subarray(0, 50), 0, signal);
      await sound.read(found.subarray(50), 50, signal);
      assertRowsClose([found], floats(expected), 2e-5);
    }
  });

  it("are transformers' across windows and at the end, with zeros after that", async () => {
    const config = { sampleRate: 16000, frameLength: 480, hopLength: 160, frames: 200, bands: 12, padding: 0.01 };
    const sound = new Resampled((await soundOf({ starts: [0] })).samples, 1, 1);
    const spectrogram = await new LogMel(config, 'cpu').of('test', sound, signal);
    const window = spectrogram.windowAt(spectrogram.frames - 60);
    const rows = Array.from({ length: 12 }, (_, band) => window.subarray(200 * band, 200 * band + 60));
    assertRowsClose(rows, floats(stored.features), 1e-4);
    assert.ok(window.subarray(60, 200).every((value) => value === 0));
  });
});

describe('the transcriber', () => {
  let transcriber: Transcriber;
  let sound: Audio;
  before(async () => {
    [transcriber, sound] = await Promise.all([loadTranscriber(tinyWhisper), soundOf({ starts: [0], rate: 44100 })]);
  });

  it("gives the results of transformers' pipeline, before and after a warmup", async () => {
    await assertTranscribes(transcriber, stored.cases.slice(0, 5));
    await transcriber.warmup();
    const before = transcriber.stats();
    await assertTranscribes(transcriber, stored.cases);
    const after = transcriber.stats();
    assert.deepEqual([after.compiles, after.graphBreaks, after.eagerRuns], [3, 0, before.eagerRuns]);
  });

  it('runs the encoder once for the language and the text', async () => {
    const before = transcriber.stats();
    await transcriber.transcribe(sound, stored.cases[0].options);
    const after = transcriber.stats();
    // The other is the spectrogram.
    assert.equal(after.compiledRuns - before.compiledRuns - (after.calls - before.calls), 2);
  });

  it('gives them where the cache holds one window at a time', async () => {
    const blockBytes = 16 * 2 * 2 * 16 * 4;
    using small = await loadTranscriber(tinyWhisper, { cacheBytes: 11 * blockBytes });
    await assertTranscribes(small, stored.cases.slice(0, 4));
    await assert.rejects(loadTranscriber(tinyWhisper, { cacheBytes: 9 * blockBytes }), /no room for a window/);
  });

  it('bounds its queue, and frees a call that is aborted', async () => {
    using one = await loadTranscriber(tinyWhisper, { maxQueue: 1 });
    const controller = new AbortController();
    const call = one.transcribe(await soundOf({ starts: [0, 60] }), { signal: controller.signal });
    await assert.rejects(one.transcribe(sound), QueueFullError);
    while (one.stats().heldCacheBytes === 0) await setImmediate();
    controller.abort();
    await assert.rejects(call, { name: 'AbortError' });
    assert.deepEqual([one.stats().heldCacheBytes, one.stats().pendingCalls], [0, 0]);
  });

  it("takes the language, the task and the timestamps from the model's files", async () => {
    const settings = { language: 'french', task: 'translate', return_timestamps: true, num_beams: 1 };
    const options = { language: 'fr', task: 'translate', timestamps: true, numBeams: 1 } as const;
    using set = await loadWith({ 'generation_config.json': settings });
    assert.deepEqual(await set.transcribe(sound), await transcriber.transcribe(sound, options));
  });

  it('takes a model for English alone', async () => {
    using english = await loadWith({ 'generation_config.json': { is_multilingual: false, forced_decoder_ids: [] } });
    assert.deepEqual(await english.transcribe(sound, { language: 'English' }), await english.transcribe(sound));
    await assert.rejects(english.transcribe(sound, { language: 'fr' }), /no language "fr", only en/);
    await assert.rejects(english.transcribe(sound, { task: 'translate' }), /cannot translate/);
  });

  it("knows all of transformers' names of languages", () => {
    const codes = Object.values(stored.languages);
    assert.deepEqual(
      Object.entries(stored.languages).filter(([name, code]) => findLanguage(name, codes) !== code),
      [],
    );
  });

  it('starts a window at the last whole sentence, and never stands still', () => {
    assert.deepEqual(splitWindow([102, 1, 110, 112, 2], 100), {
      stretches: [{ tokens: [1], start: 2, end: 10 }],
      next: 10,
    });
    assert.equal(splitWindow([100, 100, 1], 100).next, undefined);
  });

  it('refuses bad sound and options', async () => {
    const refusals: [unknown, unknown, RegExp][] = [
      ['speech.wav', {}, /expected \{ samples, sampleRate \}/],
      [{ ...sound, samples: new Int16Array(9) }, {}, /must be a Float32Array/],
      [{ ...sound, samples: new Float32Array(0) }, {}, /no samples/],
      [{ ...sound, samples: sound.samples.with(900, NaN) }, {}, /must be finite/],
      [{ ...sound, sampleRate: 44.1 }, {}, /sampleRate/],
      [{ ...sound, sampleRate: 16 }, {}, /sampleRate must be from 1000 to 768000/],
      [sound, { language: 'Klingon' }, /no language "Klingon", only de, en, fr/],
      [sound, { timestamps: 'word' }, /timestamps/],
      [sound, { beams: 2 }, /beams/],
    ];
    for (const [audio, options, message] of refusals)
      await assert.rejects(transcriber.transcribe(audio as Audio, options as TranscribeOptions), message);
  });

  it('refuses settings that it does not apply, before it needs the weights', async () => {
    const { feature_extractor: saved } = JSON.parse(readFileSync(`${tinyWhisper}/processor_config.json`, 'utf8'));
    const features = (changes: object) => ({
      'processor_config.json': { feature_extractor: { ...saved, ...changes } },
    });
    const refusals: [Record<string, Edit>, RegExp][] = [
      [features({ dither: 0.1 }), /dither 0.1 is not supported/],
      [features({ chunk_length: 3 }), /gives 300 frames of 12 bands, and the model takes 200/],
      [{ 'generation_config.json': { no_speech_threshold: 0.6 } }, /no_speech_threshold 0.6 is not supported/],
      [{ 'generation_config.json': { condition_on_prev_tokens: true } }, /condition_on_prev_tokens/],
      [{ 'generation_config.json': { forced_decoder_ids: [[2, 5]] } }, /forced_decoder_ids must be/],
      [{ 'config.json': { architectures: ['WhisperForAudioClassification'] } }, /not supported by loadTranscriber/],
    ];
    for (const [edits, message] of refusals)
      await assert.rejects(loadWith({ ...edits, 'model.safetensors': null }), message);
    await assert.rejects(loadGenerator(tinyWhisper), /Load it with loadTranscriber/);
  });

  it('has a command', async () => {
    const { status, stdout } = await runCommand(['transcribe', '-m', tinyWhisper, '--timestamps', speechFile]);
    const expected = await transcriber.transcribe(await soundOf({ starts: [0] }), { timestamps: true });
    assert.deepEqual([status, JSON.parse(stdout)], [0, { file: speechFile, ...expected }]);
    assert.match((await runCommand(['transcribe', '-'])).stderr, /standard input: decodeAudio: the file is empty/);
  });
});
