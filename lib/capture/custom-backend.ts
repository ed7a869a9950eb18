// The `backend` option as a function: the user's code turns each variant's graph into something that runs it.
import type { Backend, Device } from '../backend/backend.js';
import type { Executable } from '../execute/executable.js';
import type { View } from '../execute/view.js';
import type { Graph } from '../ir/graph.js';
import { printGraph } from '../ir/print.js';
import { formatType } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import type { Size } from '../ir/size.js';
import { evaluate } from '../ir/symbols.js';
import { describeValue } from '../support/describe.js';
import { checkArity } from '../tensor/arguments.js';
import { tensor } from '../tensor/from-data.js';
import { withoutRecorder } from '../tensor/recorder.js';
import { Tensor } from '../tensor/tensor.js';
import { exposeNodes } from './backend-nodes.js';
import type { BackendNode, BackendNodes, BackendNumber } from './backend-nodes.js';
import type { Guards } from './guards.js';
import { evaluateEagerly, firstSlots, scalarCount } from './replay.js';
import type { Specialisation } from './specialise.js';

export interface BackendGraph extends BackendNodes {
  /** The ops, one to a line. */
  toString(): string;
  /**
   * Computes the outputs on the prebuilt kernels. Where an op takes sizes or scalars that change between calls, the
   * last input is a float64 vector of them.
   */
  run(inputs: readonly Tensor[]): Tensor[];
  /** The value that a node's size or scalar has in the run with these inputs. */
  evaluate(size: BackendNumber, inputs: readonly Tensor[]): number;
}

export type CustomBackend = (graph: BackendGraph) => (inputs: Tensor[]) => readonly Tensor[];

function tensorsOf(views: readonly View[], device: Device): Tensor[] {
  return views.map((view) => new Tensor({ shape: view.shape, dtype: view.dtype }, device, view));
}

function checkTensors(what: string, values: readonly Tensor[], count: number): void {
  if (!Array.isArray(values) || values.length !== count) {
    const found = Array.isArray(values) ? `one of ${values.length}` : describeValue(values);
    throw new TypeError(`expected an array of ${count} ${what}s, not ${found}`);
  }
  for (let at = 0; at < count; at++) {
    if (!Tensor.is(values[at])) throw new TypeError(`${what} ${at} is ${describeValue(values[at])}, not a tensor`);
  }
}

function viewOfType(what: string, value: Tensor, type: TensorType, device: Device): View {
  if (value.device !== device) throw new TypeError(`${what} is on "${value.device}", not "${device}"`);
  if (formatType(value.type) !== formatType(type)) {
    throw new TypeError(`${what} is ${formatType(value.type)}, not ${formatType(type)}`);
  }
  return value.materialise('eagerUse');
}

function typeUnder(numbers: readonly number[], { shape, dtype }: TensorType): TensorType<number> {
  return { shape: shape.map((size) => evaluate(size, numbers)), dtype };
}

class ExposedGraph implements BackendGraph {
  readonly inputs: readonly BackendNode[];
  readonly nodes: readonly BackendNode[];
  readonly outputs: readonly BackendNode[];
  readonly #expressions = new Map<string, Size>();
  /** The slots of the ops' numbers that this variant leaves open. */
  readonly #open: number[] = [];
  readonly #entries: { position: number; firstSlot: number; rank: number }[] = [];
  readonly #backend: Backend;
  readonly #request: Specialisation;
  readonly #graph: Graph;
  readonly #guards: Guards;

  constructor(backend: Backend, request: Specialisation, graph: Graph, guards: Guards) {
    [this.#backend, this.#request, this.#graph, this.#guards] = [backend, request, graph, guards];
    ({ inputs: this.inputs, nodes: this.nodes, outputs: this.outputs } = exposeNodes(graph, this.#expressions));
    firstSlots(request.steps).forEach((firstSlot, position) => {
      const step = request.steps[position];
      if (step.entry) return void this.#entries.push({ position, firstSlot, rank: step.entry.rank });
      for (let slot = firstSlot; slot < firstSlot + scalarCount(step) + step.sizeCount; slot++) {
        if (request.dynamism[slot] !== 'fixed') this.#open.push(slot);
      }
    });
  }

  static inputsOf(graph: ExposedGraph, views: readonly View[], numbers: readonly number[]): Tensor[] {
    const open = Float64Array.from(graph.#open, (slot) => numbers[slot]);
    return [...tensorsOf(views, graph.#backend.device), ...(open.length > 0 ? [tensor(open)] : [])];
  }

  toString(): string {
    const names = this.#open.map((slot) => `s${slot}`).join(', ');
    return (names && `# the last input is [${names}]\n`) + printGraph(this.#graph);
  }

  evaluate(size: BackendNumber, inputs: readonly Tensor[]): number {
    checkArity('evaluate', arguments, 2);
    const known = typeof size === 'number' ? size : this.#expressions.get(size);
    if (known === undefined) throw new TypeError(`evaluate: ${describeValue(size)} is no size or scalar of this graph`);
    return typeof known === 'number' ? known : evaluate(known, this.#numbersOf('evaluate', inputs));
  }

  run(inputs: readonly Tensor[]): Tensor[] {
    const [entries, { steps, outputs }] = [this.#entries, this.#request];
    const numbers = this.#numbersOf('run', inputs);
    const { device } = this.#backend;
    const values: View[] = [];
    entries.forEach(({ position }, at) => {
      values[position] = viewOfType(`input ${at}`, inputs[at], typeUnder(numbers, this.#graph.inputs[at]), device);
    });
    return tensorsOf(evaluateEagerly(this.#backend, { steps, numbers, values }, outputs).outputs, device);
  }

  #numbersOf(op: string, inputs: readonly Tensor[]): number[] {
    const [open, entries] = [this.#open, this.#entries];
    checkTensors('input', inputs, entries.length + Number(open.length > 0));
    const numbers = [...this.#request.numbers];
    entries.forEach(({ firstSlot, rank }, at) => {
      inputs[at].shape.slice(0, rank).forEach((size, dim) => (numbers[firstSlot + dim] = size));
    });
    if (open.length > 0) {
      viewOfType('the last input', inputs[entries.length], { shape: [open.length], dtype: 'float64' }, 'cpu');
      inputs[entries.length].dataSync('float64').forEach((value, at) => (numbers[open[at]] = value));
    }
    if (!this.#guards.pass(numbers)) throw new RangeError(`${op}: ${this.#guards.describeFailure(numbers)}`);
    return numbers;
  }
}

/** Throws, now or on a run, if the custom backend does or if it gives anything but the graph's outputs. */
export function customExecutable(
  custom: CustomBackend,
  backend: Backend,
  request: Specialisation,
  graph: Graph,
  guards: Guards,
): Executable {
  const exposed = new ExposedGraph(backend, request, graph, guards);
  const run = withoutRecorder(() => custom(exposed));
  if (typeof run !== 'function') throw new TypeError(`expected it to return a function, not ${describeValue(run)}`);
  return {
    fromCache: false,
    run(inputs, numbers) {
      const results = withoutRecorder(() => run(ExposedGraph.inputsOf(exposed, inputs, numbers)));
      checkTensors('output', results, graph.outputs.length);
      const outputs = graph.outputs.map((node, at) =>
        viewOfType(`output ${at}`, results[at], typeUnder(numbers, node), backend.device),
      );
      return { outputs, launches: 0 };
    },
  };
}
