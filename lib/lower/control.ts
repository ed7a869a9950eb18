// Branches and loops as launches between control steps, for every target. A body reads what it captures where that
// lies, so a weight is packed once, and it writes its results straight to their places wherever that is safe.
import type { Graph } from '../ir/graph.js';
import { contiguousLayout } from '../ir/layout.js';
import type { NodeWith } from '../ir/node.js';
import { minus, plus, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { capturedOperands, controls, ownOperands, pickResult, resultTypes } from '../ops/control.js';
import type { ControlNode } from '../ops/control.js';
import { blocksOf, controlStep } from '../program/control.js';
import { freshPlace, placeIn } from '../program/place.js';
import type { Allocation, Place } from '../program/place.js';
import type { Launch } from '../program/program.js';
import { getOrAdd } from '../support/collections.js';
import type { Steps } from '../support/steps.js';
import { copyIfAny, requireElements } from './empty-sizes.js';
import { isWhole, updatingInPlace } from './in-place.js';
import type { Planner } from './planner.js';
import type { KernelRule } from './target.js';

/** Adds a graph's launches to the planner, and gives the places of its outputs. */
export type PlanGraph = (graph: Graph, inputs: readonly Place[]) => Steps<readonly Place[]>;

const resultPlaces = new WeakMap<NodeWith<unknown>, readonly Place[]>();

function resultsOf(control: ControlNode): readonly Place[] {
  return getOrAdd(resultPlaces, control, () => resultTypes(control).map(freshPlace));
}

/** For every target. The control node has filled the place. */
export const resultRule: KernelRule<Planner, { index: number }> = {
  op: pickResult,
  place: ({ inputs: [control], attrs }) => resultsOf(control as ControlNode)[attrs.index],
  plan() {},
};

const isEmpty = ({ shape }: Place): boolean => shape.includes(0);

const touches = ({ operands }: Launch, allocation: Allocation): boolean =>
  operands.some((operand) => operand.allocation === allocation);

/** One body's launches, while its outputs are being brought to their targets. */
class Delivery {
  constructor(
    public launches: Launch[],
    private outputs: Place[],
    private readonly inputs: readonly Place[],
  ) {}

  /** Each target is a whole buffer. A carry's is among the body's inputs too. */
  deliver(targets: readonly Place[], mayWrite: (target: Place) => boolean): void {
    const pending = targets.flatMap((target, at) => {
      const output = this.outputs[at];
      return isEmpty(target) || (output.allocation === target.allocation && isWhole(output)) ? [] : [at];
    });
    // As where two carries swap: the old value must be safe before any is overwritten.
    for (const at of pending) {
      const output = this.outputs[at];
      if (!targets.some(({ allocation }) => allocation === output.allocation)) continue;
      this.outputs[at] = freshPlace({ shape: output.shape, dtype: output.allocation.dtype });
      this.launches.push(copyIfAny(output, this.outputs[at]));
    }
    const taken = new Set([...this.inputs, ...targets].map(({ allocation }) => allocation));
    const copied = pending.filter((at) => {
      const output = this.outputs[at];
      const isOwn = !taken.has(output.allocation) && isWhole(output);
      return !(isOwn && mayWrite(targets[at]) && this.writeStraightTo(output.allocation, targets[at].allocation));
    });
    for (const at of copied) this.launches.push(copyIfAny(this.outputs[at], targets[at]));
  }

  /** Refuses if the target's old value is still needed once the new one is begun. */
  private writeStraightTo(own: Allocation, target: Allocation): boolean {
    const { launches } = this;
    const firstWrite = launches.findIndex((launch) => touches(launch, own));
    const lastRead = launches.findLastIndex((launch) => touches(launch, target));
    if (blocksOf(launches).some(({ first, last }) => lastRead >= first && firstWrite <= last)) return false;
    if (lastRead === firstWrite) {
      // An update starts with a copy of the old value, which is then in place already.
      const { kernel, operands } = launches[firstWrite];
      if (kernel !== 'cast' || !operands.every(isWhole) || own.dtype !== target.dtype) return false;
      launches.splice(firstWrite, 1);
    } else if (lastRead > firstWrite) {
      return false;
    }
    const moved = (place: Place): Place => (place.allocation === own ? placeIn(target, place) : place);
    this.launches = launches.map((launch) => ({ ...launch, operands: launch.operands.map(moved) }));
    this.outputs = this.outputs.map(moved);
    return true;
  }
}

class ControlPlanner {
  private readonly own: readonly Place[];
  private readonly captured: readonly (readonly Place[])[];
  private readonly results: readonly Place[];

  /** Places come first: asking for a scalar's adds a launch, which must not be inside a block. */
  constructor(
    private readonly planner: Planner,
    private readonly node: ControlNode,
    private readonly planGraph: PlanGraph,
  ) {
    this.own = ownOperands(node).map((input) => planner.placeOf(input));
    this.captured = capturedOperands(node).map((inputs) => inputs.map((input) => planner.placeOf(input)));
    this.results = resultsOf(node);
  }

  *cond(): Steps<void> {
    this.step('branch', this.own);
    yield* this.body(0, [], this.results);
    this.step('otherwise');
    yield* this.body(1, [], this.results);
    this.step('endBranch');
  }

  *whileLoop(): Steps<void> {
    const carries = this.startCarries();
    this.step('loop');
    this.step('exitUnless', yield* this.body(0, carries, []));
    yield* this.body(1, carries, carries);
    this.step('repeat');
  }

  *scan(): Steps<void> {
    const carries = this.startCarries();
    const xs = this.own.slice(carries.length);
    const [rounds] = xs[0].shape;
    if (rounds === 0) return;
    this.step('scan', [], [rounds, Number(this.node.attrs.reverse)]);
    const rows = xs.map((x) => this.window(x));
    const ys = this.results.slice(carries.length).map((stacked) => this.window(stacked));
    yield* this.body(0, [...carries, ...rows], [...carries, ...ys]);
    this.step('repeat');
  }

  private step(...step: Parameters<typeof controlStep>): void {
    this.planner.launches.push(controlStep(...step));
  }

  /** What is carried lives in the places of the loop's results. */
  private startCarries(): Place[] {
    const carries = this.results.slice(0, this.node.attrs.carries);
    carries.forEach((carry, at) => this.planner.add(copyIfAny(this.own[at], carry)));
    return carries;
  }

  /** The place of a round's row. */
  private window(whole: Place): Place {
    const { allocation, offset } = whole;
    const [[rounds, ...shape], [stride, ...strides]] = [whole.shape, whole.strides];
    if (isEmpty(whole)) return freshPlace({ shape, dtype: allocation.dtype });
    requireElements(shape);
    const length = shape.reduce<Size>((end, size, dim) => plus(end, times(minus(size, 1), strides[dim])), 1);
    const window: Allocation = { dtype: allocation.dtype, length, isWindow: true };
    const rows = { allocation, shape: [rounds, length], strides: [stride, 1], offset };
    this.step('window', [rows, placeIn(window, contiguousLayout([length]))]);
    return { allocation: window, shape, strides, offset: 0 };
  }

  /** Gives the places of the region's outputs, where it has no targets. */
  private *body(region: number, parameters: readonly Place[], targets: readonly Place[]): Steps<readonly Place[]> {
    const { planner } = this;
    const inputs = [...parameters, ...this.captured[region]];
    const first = planner.launches.length;
    const places = yield* this.planGraph(this.node.attrs.regions[region].graph, inputs);
    // The inputs count as outputs, so that none is overwritten.
    const updated = updatingInPlace({ launches: planner.launches.splice(first), outputs: [...places, ...inputs] });
    const outputs = updated.outputs.slice(0, places.length);
    // The graph around this one cannot tell how often a launch runs, so it must leave these updates alone.
    const launches = updated.launches.map((launch) => ({ ...launch, updates: undefined }));
    const delivery = new Delivery(launches, outputs, inputs);
    delivery.deliver(targets, ({ allocation }) => allocation.isWindow !== true || planner.writesUnaligned);
    for (const launch of delivery.launches) planner.launches.push(launch);
    return outputs;
  }
}

export function planControl(planner: Planner, node: ControlNode, planGraph: PlanGraph): Steps<void> {
  const control = new ControlPlanner(planner, node, planGraph);
  if (node.op === controls.cond) return control.cond();
  return node.op === controls.scan ? control.scan() : control.whileLoop();
}
