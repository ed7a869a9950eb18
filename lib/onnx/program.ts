// From a graph to a flat list of steps, which a call runs through.
import { getKnown, getOrAdd } from '../support/collections.js';
import type { SizeListener } from '../tensor/size-terms.js';
import { recogniseBags } from './bags.js';
import { located } from './errors.js';
import { Folder } from './folding.js';
import { dependenciesOf, describeNode } from './graph.js';
import type { Graph, GraphNode, Variable } from './graph.js';
import { joinQuantized } from './join-quantized.js';
import { NodeInfo } from './node-info.js';
import type { ModelContext, Subgraph } from './node-info.js';
import { hostOperators } from './operators/host.js';
import { operators } from './operators/index.js';
import type { Operator, Results } from './operators/operator.js';
import { sizeListener, withSizeTerms } from './size-terms.js';
import { stepFor } from './steps.js';
import type { Frame } from './steps.js';
import type { Value } from './values.js';

interface Step {
  readonly op: string;
  readonly label: string;
  readonly inputs: readonly number[];
  readonly compute: (frame: Frame) => Results;
  readonly outputs: readonly number[];
  /** The slots that nothing reads afterwards. Clearing them lets an eager call's intermediates go. */
  readonly lastUses: number[];
}

function operatorOf({ op, operator }: GraphNode): Operator {
  return operator ?? getKnown(operators, op);
}

function listOf(results: Results): readonly (Value | undefined)[] {
  return Array.isArray(results) ? results : [results as Value];
}

/** Drops the nodes that no output depends on, and marks the variables that are used and those that are read. */
function prune(graph: Graph): void {
  for (const output of graph.outputs) output.isUsed = true;
  const kept: GraphNode[] = [];
  for (const node of graph.nodes.toReversed()) {
    if (!node.outputs.some(({ isUsed }) => isUsed)) continue;
    kept.push(node);
    const { parameters } = operatorOf(node);
    const passesOn = hostOperators.has(node.op) && node.outputs.some(({ isRead }) => isRead);
    node.inputs.forEach((input, at) => input && (input.isRead ||= passesOn || parameters[at]?.isRead === true));
    for (const subgraph of node.subgraphs.values()) {
      // A loop's body gives its condition first.
      subgraph.outputs.forEach(
        (output, at) => (output.isRead ||= node.op === 'If' ? node.outputs[at]?.isRead : at === 0),
      );
      prune(subgraph);
    }
    for (const variable of dependenciesOf(node)) variable.isUsed = true;
  }
  graph.nodes = kept.reverse();
}

/** The frame of the call that is running. A subgraph shares it with the graph around it. */
interface Running {
  frame: Frame;
}

function runForExport(listener: SizeListener, step: Step, frame: Frame): Results {
  const given = step.inputs.map((slot) => frame[slot]);
  return withSizeTerms(listener, step, given, (inputs) => {
    const own: Frame = [];
    step.inputs.forEach((slot, at) => (own[slot] = inputs[at]));
    return step.compute(own);
  });
}

function subgraphOf(
  running: Running,
  inputs: readonly number[],
  steps: readonly Step[],
  outputs: readonly number[],
): Subgraph['run'] {
  return (given) => {
    const { frame } = running;
    for (let at = 0; at < inputs.length; at++) frame[inputs[at]] = given[at];
    const listener = sizeListener();
    let next = 0;
    try {
      for (; next < steps.length; next++) {
        const { compute, outputs: slots, lastUses } = steps[next];
        const results = listener === undefined ? compute(frame) : runForExport(listener, steps[next], frame);
        if (Array.isArray(results)) for (let at = 0; at < slots.length; at++) frame[slots[at]] = results[at];
        else frame[slots[0]] = results as Value;
        for (let at = 0; at < lastUses.length; at++) frame[lastUses[at]] = undefined;
      }
    } catch (error) {
      throw located(steps[next].label, error);
    }
    return outputs.map((slot) => frame[slot] as Value);
  };
}

class Linker {
  readonly running: Running = { frame: [] };
  private readonly variables: (Variable | undefined)[] = [undefined];
  private readonly slots = new Map<Variable, number>();
  /** The slots that a step or an output needs. Constants that were only folded into others are let go. */
  private readonly needed = new Set<number>();
  private readonly folder: Folder;

  constructor(private readonly context: ModelContext) {
    this.folder = new Folder(context.device);
  }

  /** How each call's frame starts. */
  firstFrame(): Frame {
    return this.variables.map((variable, slot) => (this.needed.has(slot) ? variable?.constant : undefined));
  }

  link(graph: Graph): Subgraph {
    const steps: Step[] = [];
    const lastUsers = new Map<Variable, Step>();
    for (const node of graph.nodes) {
      const step = this.stepOf(node);
      if (this.fold(node, step)) continue;
      steps.push(step);
      for (const variable of dependenciesOf(node)) lastUsers.set(variable, step);
    }
    for (const variable of [...lastUsers.keys(), ...graph.outputs]) this.needed.add(this.slotOf(variable));
    for (const variable of [...graph.outputs, ...graph.captures]) lastUsers.delete(variable);
    for (const [variable, { lastUses }] of lastUsers) if (!variable.constant) lastUses.push(this.slotOf(variable));

    const [inputs, outputs] = [graph.inputs, graph.outputs].map((list) => list.map((each) => this.slotOf(each)));
    const run = subgraphOf(this.running, inputs, steps, outputs);
    return { inputTypes: graph.inputTypes, outputTypes: graph.outputTypes, run };
  }

  private slotOf(variable: Variable | undefined): number {
    return variable === undefined ? 0 : getOrAdd(this.slots, variable, () => this.variables.push(variable) - 1);
  }

  private stepOf(node: GraphNode): Step {
    const label = describeNode(node);
    const info = new NodeInfo(node, this.context, (graph) => this.link(graph));
    const [inputs, outputs] = [node.inputs, node.outputs].map((list) => list.map((each) => this.slotOf(each)));
    try {
      return {
        op: node.op,
        label,
        inputs,
        compute: stepFor(node, operatorOf(node), info, inputs),
        outputs,
        lastUses: [],
      };
    } catch (error) {
      throw located(label, error);
    }
  }

  private fold({ inputs, outputs, subgraphs }: GraphNode, { compute }: Step): boolean {
    if (subgraphs.size > 0 || inputs.some((input) => input !== undefined && !input.constant)) return false;
    const { frame } = this.running;
    for (const input of inputs) frame[this.slotOf(input)] = input?.constant;
    const results = this.folder.evaluate(() => listOf(compute(frame)));
    if (results !== undefined) outputs.forEach((output, at) => (output.constant = results[at]));
    return results !== undefined;
  }
}

export type Program = (inputs: readonly Value[]) => Value[];

function programOf(running: Running, firstFrame: Frame, { run }: Subgraph): Program {
  const idle: Frame = (running.frame = []);
  return (inputs) => {
    running.frame = firstFrame.slice();
    try {
      return run(inputs);
    } finally {
      running.frame = idle;
    }
  };
}

export function linkProgram(graph: Graph, context: ModelContext): Program {
  recogniseBags(graph, context);
  joinQuantized(graph);
  prune(graph);
  const linker = new Linker(context);
  const main = linker.link(graph);
  return programOf(linker.running, linker.firstFrame(), main);
}
