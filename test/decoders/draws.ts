// The tests of the op that draws tokens, which both devices run.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { tensor } from '../../lib/index.js';
import type { Device } from '../../lib/index.js';
import { LogitEdits } from '../../lib/models/decoders/logit-edits.js';
import { drawEdited, greedy, uniformDraw } from '../../lib/models/decoders/sampling.js';
import type { RowDraw, Sampling } from '../../lib/models/decoders/sampling.js';

/** Every row has the same logits. */
export function drawAll(logits: ArrayLike<number>, rows: readonly RowDraw[], device: Device = 'cpu'): number[] {
  const all = tensor(Float32Array.from(logits), { device }).expand([rows.length, logits.length]);
  return [...drawEdited(all, rows, rows.length).dataSync('int32')];
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

function bySorting(logits: number[], sampling: Sampling, draw: number): number {
  const { temperature, topK, topP, minP, epsilonCutoff, etaCutoff } = sampling;
  const largest = Math.max(...logits);
  const weights = logits.map((logit) => Math.exp((logit - largest) / temperature));
  let kept = weights.toSorted((a, b) => b - a).filter((weight) => weight > 0);
  const cut = (least: number) => (kept = kept.filter((weight) => weight >= Math.min(least, 1)));
  cut(kept[Math.min(topK, kept.length) - 1]);
  let [total, running] = [sum(kept), 0];
  cut(kept.find((weight) => (running += weight) >= topP * total) ?? 0);
  cut(minP);
  cut(epsilonCutoff * sum(kept));
  total = sum(kept);
  const entropy = -sum(kept.map((weight) => (weight / total) * Math.log(weight / total)));
  cut(Math.min(etaCutoff, Math.sqrt(etaCutoff) * Math.exp(-entropy)) * total);
  let left = draw * sum(kept);
  return weights.findIndex((weight) => weight >= (kept.at(-1) ?? 0) && (left -= weight) < 0);
}

export function drawsTokens(device: Device, numRuns: number): void {
  it('draws what sorting the vocabulary would', () => {
    const logit = fc.oneof(fc.nat(400), fc.nat(3), fc.constant(-Infinity)).map((value) => value / 32);
    const sampling = fc.record({
      temperature: fc.constantFrom(0.3, 1, 7),
      topK: fc.oneof(fc.integer({ min: 1, max: 50 }), fc.constant(Infinity)),
      topP: fc.constantFrom(1, 0.913, 0.377, 1e-9),
      minP: fc.constantFrom(0, 0.07),
      epsilonCutoff: fc.constantFrom(0, 0.013),
      etaCutoff: fc.constantFrom(0, 0.021),
    });
    const rows = fc.array(fc.record({ sampling, draw: fc.nat().map((seed) => uniformDraw(seed, 0)) }), {
      minLength: 1,
      maxLength: 4,
    });
    fc.assert(
      fc.property(fc.array(logit, { maxLength: 300, size: 'max' }), rows, (some, draws) => {
        const logits = [...some, 1];
        const expected = draws.map((row) => bySorting(logits, row.sampling, row.draw));
        assert.deepEqual(drawAll(logits, draws, device), expected);
      }),
      { seed: 1, numRuns },
    );
  });

  it("makes each row's own edits, and takes the first of the likeliest", () => {
    const logits = Array.from({ length: 150 }, (_, id) => ({ 70: 4, 140: 4, 3: 3, 9: -1 })[id] ?? -2);
    const cases: [(edits: LogitEdits) => unknown, number][] = [
      [() => {}, 70],
      [(edits) => edits.ban(70), 140],
      [(edits) => [70, 140, 999].map((id) => edits.penalize(id, 2)), 3],
      [(edits) => [edits.bias(9, 4), edits.penalize(9, 0.5)], 9],
      [(edits) => [edits.add(9, 4), edits.penalize(9, 0.5)], 70],
      [(edits) => edits.allowOnly(Int32Array.of(1 << 9, 1 << 31)), 9],
      [(edits) => [edits.allowOnly(Int32Array.of(1 << 9, 1 << 31)), edits.allowOnly(Int32Array.of(0, -1))], 63],
      [(edits) => [edits.ban(149), edits.force([149])], 149],
      [(edits) => [edits.force([149]), edits.ban(149)], -2],
      [(edits) => edits.bias(5, NaN), -1],
      [(edits) => edits.bias(5, Infinity), -1],
    ];
    const rows = cases.map(([edit]) => {
      const edits = new LogitEdits(logits.length);
      edit(edits);
      return { sampling: greedy, draw: 0, edits };
    });
    assert.deepEqual(
      drawAll(logits, rows, device),
      cases.map(([, token]) => token),
    );
  });
}
