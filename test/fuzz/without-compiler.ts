// Stands in for the C++ compiler, which is too slow for thousands of programs. A variant is specialised and optimised
// as ever. Then its graph runs on the prebuilt kernels with the call's numbers put in for the symbols, so whatever was
// assumed without a guard shows.
import assert from 'node:assert/strict';
import type { Lowering } from '../../lib/backend/backend.js';
import { cpu } from '../../lib/backend/cpu.js';
import { inputFor, runEager } from '../../lib/backend/eager.js';
import type { Executable, Loader } from '../../lib/execute/executable.js';
import { preparer } from '../../lib/execute/prepared.js';
import type { View } from '../../lib/execute/view.js';
import * as build from '../../lib/ir/build.js';
import { makeGraph } from '../../lib/ir/graph.js';
import type { Graph } from '../../lib/ir/graph.js';
import { makeNode } from '../../lib/ir/node.js';
import type { Node } from '../../lib/ir/node.js';
import { printGraph } from '../../lib/ir/print.js';
import { Region, regionsOf } from '../../lib/ir/region.js';
import type { Shape } from '../../lib/ir/shape.js';
import { evaluate, mayBeZero } from '../../lib/ir/symbols.js';
import { cpuTarget } from '../../lib/lower/cpu/target.js';
import { guardNode } from '../../lib/lower/empty-sizes.js';
import { hasKernel } from '../../lib/lower/target.js';
import { optimise } from '../../lib/passes/pipeline.js';
import type { Program } from '../../lib/program/program.js';
import { GraphCache } from '../../lib/runtime/graph-cache.js';
import { getKnown } from '../../lib/support/collections.js';
import type { Steps } from '../../lib/support/steps.js';

function withNumbers(graph: Graph, views: readonly View[], numbers: readonly number[]): Graph {
  const valuesOf = (sizes: Shape) => sizes.map((size) => evaluate(size, numbers));
  const made = new Map<Node, Node>();
  graph.inputs.forEach((node, at) => {
    const view = views[at];
    assert.deepEqual([view.dtype, view.shape], [node.dtype, valuesOf(node.shape)], `input ${at} passed the guards`);
    assert.ok(
      node.shape.every((size, dim) => typeof size === 'number' || mayBeZero(size) || view.shape[dim] > 0),
      `a symbolic size of input ${at} is 0, which no kernel asks`,
    );
    if (node.kind === 'input' && node.attrs.strides) assert.deepEqual(view.strides, valuesOf(node.attrs.strides));
    made.set(node, inputFor(view));
  });
  return withInputs(graph, made, numbers);
}

/** `made` has a node for each of the graph's inputs. */
function withInputs(graph: Graph, made: Map<Node, Node>, numbers: readonly number[]): Graph {
  const valuesOf = (sizes: Shape) => sizes.map((size) => evaluate(size, numbers));
  const madeFor = (node: Node) => getKnown(made, node);
  const regionFor = ({ graph: body }: Region) => {
    const inputs = body.inputs.map(
      (node) => [node, build.input({ dtype: node.dtype, shape: valuesOf(node.shape) })] as const,
    );
    return new Region(withInputs(body, new Map(inputs), numbers));
  };
  for (const node of graph.nodes) {
    if (node.kind === 'scalar') {
      const { value, dtype } = node.attrs;
      made.set(node, build.scalar(typeof value === 'number' ? value : numbers[value.slot], dtype));
    } else if (node.kind !== 'input') {
      const regions = regionsOf(node).map(regionFor);
      const attrs = regions.length > 0 ? { ...(node.attrs as object), regions } : node.attrs;
      made.set(node, makeNode(node.op, node.inputs.map(madeFor), attrs, valuesOf(node.sizes)));
      assert.deepEqual(
        madeFor(node).shape,
        valuesOf(node.shape),
        `${node.op.name} has another shape than was inferred`,
      );
    }
  }
  return makeGraph(graph.inputs.map(madeFor), graph.outputs.map(madeFor));
}

function interpreter(main: Graph, { preparations }: Program): Executable {
  const preparers = preparations.map((preparation) => preparer(preparation));
  return {
    fromCache: false,
    run(inputs, numbers) {
      const views = [...inputs];
      for (const prepare of preparers) views.push(prepare(views));
      return runEager(withNumbers(main, views, numbers), views);
    },
  };
}

export async function withoutCompiler<T>(work: () => Promise<T>) {
  const real = Object.getOwnPropertyDescriptors(cpu);
  const realCache = Object.getOwnPropertyDescriptors(GraphCache.prototype);
  // These programs mean nothing without their interpreters.
  Object.assign(GraphCache.prototype, { read: () => [], *add() {} });
  const lower = cpu.lower.bind(cpu);
  const executables = new WeakMap<Program, Executable>();
  cpu.lower = function* (graph, assumptions): Steps<Lowering> {
    const split = yield* optimise(graph, (node) => hasKernel(cpuTarget.kernels, node));
    // Lowering must not fail either, but it is slow, and its guards could hide one that a pass lacks.
    if (graph.nodes.length % 4 === 0) yield* lower(graph);
    const preparations = split.preparations.map(({ graph: each, inputs }) => ({
      key: printGraph(each),
      program: cpuTarget.lowerEager(each),
      inputs,
    }));
    split.main.nodes.forEach(guardNode);
    const guards = assumptions?.guards ?? [];
    const program = { target: cpu.facts, guards, preparations, modules: [], launches: [], outputs: [] };
    executables.set(program, interpreter(split.main, program));
    return { program, graph: split.main, passes: split.counts, kernels: [], groups: [] };
  };
  cpu.load = (program) => ({ loadCached: () => executables.get(program) }) as Loader;
  try {
    return await work();
  } finally {
    Object.defineProperties(cpu, real);
    Object.defineProperties(GraphCache.prototype, realCache);
  }
}
