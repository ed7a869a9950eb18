// One run of a function on arguments that have sizes but no elements. It records the ops as users called them.
import { types } from 'node:util';
import type { Device } from '../backend/devices.js';
import { breakReasons } from '../capture/reasons.js';
import type { BreakReason } from '../capture/reasons.js';
import type { Op } from '../ir/node.js';
import { labelOf } from '../ir/registry.js';
import type { TensorType } from '../ir/shape.js';
import { storableNamed } from '../ir/signature.js';
import type { SizeRule, Storable } from '../ir/signature.js';
import { getOrAdd } from '../support/collections.js';
import { messageOf } from '../support/describe.js';
import { formatSite, unknownSite, userSite } from '../support/site.js';
import type { Site } from '../support/site.js';
import { defaultGenerator } from '../tensor/functions/random.js';
import type { Generator } from '../tensor/functions/random.js';
import { asOneGraph } from '../tensor/one-graph.js';
import { withRecorder } from '../tensor/recorder.js';
import type { Demand, Operand, Recipe, Recorder } from '../tensor/recorder.js';
import type { SizeListener, SizeTerm } from '../tensor/size-terms.js';
import { Tensor } from '../tensor/tensor.js';
import { limits } from './graph.js';
import type { OpNode } from './graph.js';
import { callOp } from './interpret.js';
import { mapTree, treeOf } from './tree.js';
import type { Tree } from './tree.js';

/** What `exportCompiled` throws for a function that no file could stand for. */
export class ExportError extends Error {
  override readonly name = 'ExportError';
}

export function refusal(problem: string): ExportError {
  return new ExportError(`exportCompiled: ${problem}`);
}

/** Where a node comes from. */
interface Origin {
  readonly site: Site;
  /** Of an imported model. */
  readonly part: string | undefined;
  /** What its numbers may be. */
  readonly offers: readonly SizeTerm[];
}

/** It has a `label` where the function called it by another name. */
export type TracedOp = OpNode<number> & Origin & { label?: string };

export function calledName({ op, label }: TracedOp): string {
  return label ?? labelOf(op.name);
}

export type TracedNode = TracedOp | ({ readonly kind: 'weight' | 'key'; readonly tensor: Tensor } & Origin);

export function placeOf({ site, part }: Origin): string {
  if (part === undefined) return `at ${formatSite(site)}`;
  return site === unknownSite ? `in ${part}` : `in ${part} at ${formatSite(site)}`;
}

export interface Trace {
  readonly nodes: readonly TracedNode[];
  /** Of each value: the arguments, and then the nodes. */
  readonly types: readonly TensorType<number>[];
  readonly result: Tree<number>;
}

export interface TraceRequest {
  readonly device: Device;
  readonly types: readonly TensorType<number>[];
  /** Tensors of these types. With them, what the function keeps of this run can still be computed. */
  readonly given?: readonly Tensor[];
  /** Finding each op's line takes most of the time. */
  readonly withSites?: boolean;
}

/** An op of an ONNX graph lies far below the user's code. */
function callerSite(): Site {
  const near = userSite();
  return near === unknownSite ? userSite(Infinity) : near;
}

export class Tracer implements Recorder, Recipe, SizeListener {
  active = true;
  readonly sizeListener = this;
  readonly nodes: TracedNode[] = [];
  private readonly types: TensorType<number>[];
  private readonly takesArguments: boolean[];
  private readonly entered = new Map<Tensor, number>();
  private readonly draws = new Set<Tensor>();
  private isSeeded = false;
  private part: string | undefined;
  private offers: readonly SizeTerm[] = [];
  /** It is thrown again at the end, in case the function caught it. */
  private refusal: ExportError | undefined;

  constructor(private readonly request: TraceRequest) {
    this.types = [...request.types];
    this.takesArguments = request.types.map(() => true);
  }

  onSeed(generator: Generator): void {
    this.isSeeded ||= generator === defaultGenerator;
  }

  /** Once the function has set a seed, its keys are the same in each call. */
  onDraw(generator: Generator, key: Tensor): void {
    if (generator === defaultGenerator && !this.isSeeded) this.draws.add(key);
  }

  onSignal(): never {
    this.refuse(`the loop at ${formatSite(callerSite())} takes a signal. Give that to data() of a result instead`);
  }

  run(work: (args: Tensor[]) => unknown): Trace {
    const { device } = this.request;
    const args = this.request.types.map((type, at) => new Tensor(type, device, undefined, this, at));
    try {
      const returned = withRecorder(this, () => work(args));
      if (types.isPromise(returned)) {
        returned.catch(() => {});
        this.refuse('the function returns a promise. Export the part of it that awaits nothing');
      }
      const result = mapTree(this.resultTree(returned), (tensor) => this.valueFor(tensor));
      const odd = this.nodes.find((node) => node.kind === 'op' && storableNamed(node.op.name) !== node.op);
      if (odd?.kind === 'op')
        this.refuse(`${odd.op.name} ${placeOf(odd)} cannot be exported, as its shape depends on data`);
      if (this.refusal !== undefined) throw this.refusal;
      return { nodes: this.nodes, types: this.types, result };
    } catch (error) {
      throw this.refusal ?? error;
    } finally {
      this.active = false;
    }
  }

  record(
    op: Op,
    operands: readonly Operand[],
    attrs: unknown,
    sizes: readonly number[],
    type: TensorType<number>,
    device: Device,
  ): Tensor {
    if (device !== this.request.device) this.interrupt(breakReasons.otherDevice);
    const position = this.add(this.nodeFor(op, operands, attrs, sizes, this.origin()), type);
    return new Tensor(type, device, undefined, this, position);
  }

  restate(rule: SizeRule, operands: readonly Operand[], attrs: unknown, args: readonly number[]): void {
    const count = this.nodes.length;
    const last = this.nodeFor(rule, operands, attrs, args, this.nodes[count - 1]);
    // Otherwise it has taken in a weight for its shape alone, and the op as it stands says as much.
    if (this.nodes.length === count) this.nodes[count - 1] = last;
  }

  rename({ label }: { readonly label: string }): void {
    const last = this.nodes.at(-1);
    if (last?.kind === 'op') last.label = label;
  }

  interrupt(reason: BreakReason): never {
    const place = placeOf({ ...this.origin(), site: callerSite() });
    this.refuse(`graph break ${place}: ${reason.reason}, and an export is one graph. To avoid it, ${reason.hint}`);
  }

  sizeOf(tensor: Tensor, dim: number): SizeTerm {
    return tensor.recipe === this ? { value: tensor.position, dim } : tensor.type.shape[dim];
  }

  enter(part: string | undefined): void {
    [this.part, this.offers] = [part, []];
  }

  offer(terms: readonly SizeTerm[]): void {
    this.offers = [...this.offers, ...terms];
  }

  resolve(tensor: Tensor, demand: Demand): void {
    if (this.active) this.interrupt(breakReasons[demand]);
    const [computed] = withRecorder(null, () => asOneGraph(() => [this.compute(tensor.position)]));
    tensor.fulfil(computed.materialise('eagerUse'));
  }

  private refuse(problem: string): never {
    throw (this.refusal ??= refusal(problem));
  }

  private resultTree(returned: unknown): Tree<Tensor> {
    try {
      return treeOf(returned, 'the result');
    } catch (error) {
      this.refuse(messageOf(error));
    }
  }

  private origin(): Origin {
    const { part, offers } = this;
    return { site: this.request.withSites === true ? callerSite() : unknownSite, part, offers };
  }

  private nodeFor(
    op: Storable,
    given: readonly Operand[],
    attrs: unknown,
    sizes: readonly number[],
    { site, part, offers }: Origin,
  ): TracedNode {
    const operands = given.map((operand) =>
      typeof operand === 'number' ? { scalar: operand } : this.valueFor(operand),
    );
    return { kind: 'op', op, operands, attrs, sizes, site, part, offers };
  }

  private add(node: TracedNode, type: TensorType<number>): number {
    if (this.nodes.push(node) > limits.nodes)
      this.refuse(`the function has more ops than the limit of ${limits.nodes}`);
    this.takesArguments.push(
      node.kind === 'op' && node.operands.some((each) => typeof each === 'number' && this.takesArguments[each]),
    );
    return this.types.push(type) - 1;
  }

  private valueFor(tensor: Tensor): number {
    const { recipe } = tensor;
    if (recipe === this) return tensor.position;
    return getOrAdd(this.entered, tensor, () => {
      if (recipe instanceof Tracer && recipe.takesArguments[tensor.position]) {
        this.refuse(
          `the tensor that is used at ${formatSite(callerSite())} was kept from an earlier call. ` +
            'An export has no state: take it as an argument, and return its next value',
        );
      }
      if (tensor.device !== this.request.device) this.interrupt(breakReasons.otherDevice);
      tensor.materialise('eagerUse');
      return this.add({ kind: this.draws.has(tensor) ? 'key' : 'weight', tensor, ...this.origin() }, tensor.type);
    });
  }

  /** A tensor that the function has kept, such as a table that it makes in its first call. */
  private compute(wanted: number): Tensor {
    const { given, device, types: parameters } = this.request;
    if (given === undefined && this.takesArguments[wanted])
      throw new TypeError('a tensor that was kept while its function was being exported has no elements');
    const needed = new Set([wanted]);
    for (const value of needed) {
      const node = this.nodes[value - parameters.length] as TracedNode | undefined;
      for (const operand of node?.kind === 'op' ? node.operands : [])
        if (typeof operand === 'number') needed.add(operand);
    }
    const values = [...(given ?? [])];
    for (const value of [...needed].filter((each) => each >= parameters.length).sort((a, b) => a - b)) {
      const node = this.nodes[value - parameters.length];
      values[value] = node.kind === 'op' ? callOp(node, (operand) => values[operand], [], device) : node.tensor;
    }
    return values[wanted];
  }
}
