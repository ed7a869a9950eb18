import assert from 'node:assert/strict';
import type { BackendGraph, BackendNode, BackendNumber, CustomBackend, Tensor } from '../../lib/index.js';
import { assertClose, compileNow, random } from '../support/compare.js';

/** Knows only what the nodes tell it. */
const interpreter: CustomBackend = (graph) => (inputs) => {
  const values = new Map<BackendNode, Tensor | number>(graph.inputs.map((node, at) => [node, inputs[at]]));
  const number = (size: BackendNumber) => graph.evaluate(size, inputs);
  for (const node of graph.nodes.slice(graph.inputs.length)) {
    const [x, y] = node.inputs.map((input) => values.get(input) as Tensor);
    const ops: Record<string, () => Tensor | number> = {
      scalar: () => number(node.attrs.value as BackendNumber),
      linear: () => x.linear(y),
      mul: () => x.mul(y),
      reshape: () => x.reshape(node.shape.map(number)),
      sum: () => x.sum(node.attrs.dims as number[]),
    };
    values.set(node, ops[node.op]());
  }
  return graph.outputs.map((node) => values.get(node) as Tensor);
};

describe("a custom backend's nodes", () => {
  const weight = random(4, 3);
  const fn = (x: Tensor, scale: number) => x.linear(weight).mul(scale).reshape([-1, 2]).sum(1);

  it('are enough to interpret the graph, with sizes and scalars that change', () => {
    const f = compileNow(fn, { backend: interpreter, fullgraph: true });
    for (const rows of [2, 5, 7]) {
      const x = random(rows, 3);
      assertClose(f(x, rows / 2), fn(x, rows / 2));
    }
    assert.deepEqual([f.stats().compiles, f.stats().compiledRuns], [2, 3]);
  });

  it('tell weights from arguments, and cannot be changed', () => {
    const graphs: BackendGraph[] = [];
    compileNow(fn, { backend: (graph) => (graphs.push(graph), interpreter(graph)), dynamic: true })(random(5, 3), 2);
    const [graph] = graphs;
    assert.deepEqual(
      graph.inputs.map(({ shape, attrs }) => [shape, attrs]),
      [
        [['s0', 3], { constant: false }],
        [[4, 3], { constant: true }],
      ],
    );
    assert.throws(() => (graph.outputs[0].shape as unknown[]).push(1), TypeError);
    assert.throws(() => graph.evaluate('s99', []), /"s99" is no size or scalar of this graph/);
  });
});
