import assert from 'node:assert/strict';
import { greedy, uniformDraw } from '../../lib/models/decoders/sampling.js';
import { drawAll, drawsTokens } from './draws.js';

describe('sampling', () => {
  drawsTokens('cpu', 300);

  it('draws in proportion to the weights', () => {
    const [counts, weights] = [
      [0, 0, 0, 0],
      [0.25, 0, 1, 0.75],
    ];
    const sampling = { ...greedy, temperature: 1 };
    const rows = Array.from({ length: 4000 }, (_, at) => ({ sampling, draw: uniformDraw(7, at) }));
    for (const token of drawAll(weights.map(Math.log), rows)) counts[token]++;
    counts.forEach((count, id) => assert.ok(Math.abs(count - 2000 * weights[id]) <= 150 * Math.sqrt(weights[id])));
  });
});
