import assert from 'node:assert/strict';
import fc from 'fast-check';
import { condense, maxBoxes } from '../../lib/explain/condense.js';
import type { Box } from '../../lib/explain/diagram.js';
import { layOut } from '../../lib/explain/layout.js';
import { range } from '../../lib/support/collections.js';

const earlier = (picks: number[], at: number) => (at === 0 ? [] : [...new Set(picks.map((pick) => pick % at))]);
const picks = fc.array(fc.nat(), { maxLength: 3 });
const box = (title: string, inputs: number[]): Box => ({ kind: 'op', title, notes: [], tooltip: '', inputs, count: 1 });

describe('the layout of a drawing', () => {
  const size = fc.integer({ min: 10, max: 90 }).map((half) => 2 * half);
  const graphs = fc
    .array(fc.record({ width: size, height: size, inputs: picks }), { maxLength: 40, size: 'max' })
    .map((items) => items.map((item, at) => ({ ...item, inputs: earlier(item.inputs, at) })));

  it('keeps boxes apart and below their inputs, and lines out of them', () => {
    const property = fc.property(graphs, (items) => {
      const { width, height, corners, lines, arrivals } = layOut(items);
      const areas = corners.map(({ x, y }, at) => [x, y, x + items[at].width, y + items[at].height]);
      const meet = (a: number[], b: number[]) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
      const segments = lines.flatMap((line) =>
        line.slice(1).map(({ x, y }, at) => [Math.min(x, line[at].x), line[at].y, Math.max(x, line[at].x), y]),
      );
      areas.forEach((area, at) => {
        const [left, top, right, bottom] = area;
        assert.ok(left >= -1 && top >= 0 && right <= width && bottom <= height);
        assert.ok(![...areas.slice(0, at), ...segments].some((other) => meet(area, other)));
        assert.ok(items[at].inputs.every((input) => areas[input][3] < top));
        assert.equal(arrivals.filter(({ x, y }) => y === top && x > left && x < right).length, items[at].inputs.length);
      });
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it('draws a chain straight', () => {
    const { corners } = layOut(range(20).map((at) => ({ width: 40, height: 20, inputs: earlier([at - 1, 0], at) })));
    assert.equal(new Set(corners.map(({ x }) => x)).size, 1);
  });
});

describe('condensing a diagram', () => {
  it('draws alike branches once, and the odd one beside them', () => {
    const branches = range(6).flatMap((at) => [box('a', [0]), box(at === 5 ? 'odd' : 'b', [2 * at + 1])]);
    const ends = range(6).map((at) => 2 * at + 2);
    const { drawn } = condense([box('in', []), ...branches, box('cat', ends)]);
    assert.deepEqual(
      drawn.map(({ title, count, inputs }) => `${title} ${count} <- ${inputs.join()}`),
      ['in 1 <- ', 'a 5 <- 0', 'b 5 <- 1', 'a 1 <- 0', 'odd 1 <- 3', 'cat 1 <- 2,4'],
    );
  });

  it('accounts for every box, each after its inputs', () => {
    const few = fc.array(fc.nat(2), { maxLength: 2 });
    const boxes = fc.array(fc.tuple(fc.constantFrom('a', 'b'), fc.oneof(few, picks)), { maxLength: 80, size: 'max' });
    const property = fc.property(boxes, (all) => {
      const { drawn } = condense(all.map(([title, inputs], at) => box(title, earlier(inputs, at))));
      const total = drawn.reduce((sum, { count }) => sum + count, 0);
      assert.equal(total, all.length);
      assert.ok(drawn.every(({ inputs }, at) => inputs.every((input) => input < at)));
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it('ends at the limit, also inside a kernel', () => {
    const chain = range(maxBoxes + 50).map((at) => box('a', earlier([at - 1], at)));
    assert.deepEqual([condense(chain).drawn.length, condense(chain).leftOut], [maxBoxes, 50]);
    const { drawn, leftOut } = condense([{ ...box('kernel', []), contents: chain }, box('output', [0])]);
    assert.deepEqual([drawn.length, drawn[0].contents?.length, leftOut], [1, maxBoxes - 1, 52]);
  });
});
