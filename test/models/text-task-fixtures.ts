// What scripts/make-text-task-fixtures.py stored.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import type { Answer, Entity, Filling, Prediction } from '../../lib/models/index.js';
import type { Edit } from './edited-model.js';
import { fixturePath, readFixture } from './fixtures.js';
import { resultsOf, tinyModel } from './tiny-models.js';

export type Head = 'MaskedLM' | 'SequenceClassification' | 'TokenClassification' | 'QuestionAnswering';

export interface TaskResults {
  tokenizer: string;
  /** The fields of config.json that each head changes. */
  heads: Record<Head, Record<string, unknown>>;
  hidden: string;
  labels: Prediction[][];
  zeroShot: Prediction[][];
  entities: Entity[][];
  answers: Answer[];
  fillings: Filling[][][];
}

export const { texts, labels, masked, cases } = readFixture<{
  texts: string[];
  labels: string[];
  masked: string[];
  cases: Record<string, { files: Record<string, string>; results: string[] }>;
}>('text-tasks.json');

function keysOf(path: string): string[] {
  const bytes = readFileSync(path);
  return Object.keys(JSON.parse(bytes.toString('utf8', 8, 8 + bytes.readUInt32LE())));
}

/** A tiny encoder with one of its heads. */
export function withHead(name: string, head: Head, config: object = {}, edits: Record<string, Edit> = {}): string {
  const { tokenizer, heads } = resultsOf<TaskResults>(name);
  const places = ['encoder.safetensors', `${head}.safetensors`].flatMap((file) =>
    keysOf(fixturePath(`../architectures/${name}/${file}`)).map((key) => [key, file]),
  );
  return tinyModel(name, tokenizer, {
    'config.json': { ...heads[head], ...config },
    'model.safetensors.index.json': { weight_map: Object.fromEntries(places) },
    ...edits,
  });
}

/** The two are equal, but for their scores, which are close. */
export function assertSameResults(actual: unknown, expected: unknown, tolerance = 1e-4): void {
  const split = (results: unknown): [unknown, number[]] => {
    const scores: number[] = [];
    const rest = JSON.parse(JSON.stringify(results), (key, value) =>
      key === 'score' ? void scores.push(value) : value,
    );
    return [rest, scores];
  };
  const [[found, scores], [wanted, wantedScores]] = [split(actual), split(expected)];
  assert.deepEqual(found, wanted);
  scores.forEach((score, at) => {
    assert.ok(Math.abs(score - wantedScores[at]) <= tolerance, `score ${at} is ${score}, not ${wantedScores[at]}`);
  });
}
