// Stages that run as one kernel.
import type { NodeOf } from '../ir/node.js';
import { matrixShape } from '../ir/shape.js';
import { product } from '../ir/size.js';
import { hintOf } from '../ir/symbols.js';
import { accessOf } from './access.js';
import { Body } from './body.js';
import { domainOf } from './domain.js';
import type { Domain } from './domain.js';
import { orderPointwise, orderReduction } from './loop-order.js';
import { plainLoops, vectorAxisOf } from './loops.js';
import type { Loops } from './loops.js';
import type { Placement } from './placement.js';
import type { Position } from './position.js';
import { scatterOf } from './stage.js';
import type { Stage } from './stage.js';

/** Past these, a kernel runs out of registers and takes long to compile, and one more pass over memory costs little. */
const maxStages = 32;
const maxValues = 300;

/** Kernels that share no data save only a launch by joining. That counts for few points, and is worth little code. */
const maxUnrelatedPoints = 1 << 15;
const maxUnrelatedValues = 160;

export class Group {
  body: Body;
  private readonly stages: Stage[];
  /** Until a reduction joins, a pointwise group has one flat loop, which may still be cut anywhere. */
  private flat: boolean;

  constructor(
    first: Stage,
    private readonly placement: Placement,
  ) {
    const { node, copies } = first;
    this.stages = [first];
    this.flat = copies || (node.kind !== 'reduce' && node.kind !== 'matmul' && node.kind !== 'scatter');
    let domain: Domain = { outer: 1, reduced: 1, inner: product(node.shape) };
    if (!copies && node.kind === 'reduce') domain = domainOf(node);
    if (!copies && node.kind === 'matmul') {
      domain = { outer: product(node.shape.slice(0, -1)), reduced: 1, inner: node.shape[node.shape.length - 1] };
    }
    if (!copies && node.kind === 'scatter') {
      const [outer, inner] = matrixShape(node.inputs[2].shape, node.shape.length - node.attrs.dim - 1);
      domain = { outer, reduced: 1, inner };
    }
    const body = this.lower(this.stages, plainLoops(domain));
    if (body === undefined) throw new Error(`${node.op.name} does not fit its own loops`);
    this.body = body;
  }

  /** The matmul that this group is the epilogue of. */
  get matmul(): NodeOf<'matmul'> | undefined {
    const [{ node, copies }] = this.stages;
    return node.kind === 'matmul' && !copies ? node : undefined;
  }

  /** Small groups with the same key can run as one, if neither waits for the other. */
  get loopsKey(): string | undefined {
    const { extents } = this.body.loops;
    if (this.matmul || this.scatters || hintOf(product(extents)) > maxUnrelatedPoints) return undefined;
    return this.flat ? `flat ${this.stages[0].node.shape.join()}` : extents.join();
  }

  tryAdd(stage: Stage): boolean {
    const { node, copies } = stage;
    if (this.isFull || scatterOf(stage)) return false;
    if (node.kind === 'reduce' && !copies && (this.flat || this.matmul)) {
      const body = this.flat ? this.lower([...this.stages, stage], plainLoops(domainOf(node))) : undefined;
      if (body === undefined) return false;
      this.body = body;
      this.flat = false;
    } else if (!this.body.add(stage)) {
      return false;
    }
    this.stages.push(stage);
    return true;
  }

  /** For a stage whose target has another order. Lane by lane, it would be slower than a kernel of its own. */
  tryAddReordered(stage: Stage): boolean {
    const axis = vectorAxisOf(this.body.loops.domain);
    const isWhole = (position: Position): boolean => accessOf(position, axis, true) !== 'scattered';
    if (this.flat || this.isFull || !this.body.add(stage, isWhole)) return false;
    this.stages.push(stage);
    return true;
  }

  /** `other` has the same `loopsKey`, and reads nothing that this group writes. */
  tryAbsorb(other: Group): boolean {
    const stages = this.stages.length + other.stages.length;
    if (stages > maxStages || this.body.valueCount + other.body.valueCount > maxUnrelatedValues) return false;
    for (const stage of other.stages) {
      if (!this.body.add(stage)) throw new Error(`${stage.node.op.name} does not fit loops that equal its own`);
      this.stages.push(stage);
    }
    return true;
  }

  chooseLoops(): void {
    const lower = (loops: Loops): Body | undefined => this.lower(this.stages, loops);
    if (this.flat) this.body = orderPointwise(this.body, this.stages[0].node, lower);
    else if (!this.matmul && !this.scatters) this.body = orderReduction(this.body, lower);
  }

  private get scatters(): boolean {
    return scatterOf(this.stages[0]) !== undefined;
  }

  private get isFull(): boolean {
    return this.scatters || this.stages.length >= maxStages || this.body.valueCount >= maxValues;
  }

  private lower(stages: readonly Stage[], loops: Loops): Body | undefined {
    const body = new Body(loops, this.placement);
    return stages.every((stage) => body.add(stage)) ? body : undefined;
  }
}
