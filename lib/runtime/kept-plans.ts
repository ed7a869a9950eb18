// Handing a plan to the addon takes time for each buffer and each word of its table, and a model has a thousand weights.
// So the addon keeps a few plans that run again and again, and looks only at the buffers that change.
import { native } from './addon.js';
import type { Progress } from './addon.js';

/** As many as the addon has. */
const slotCount = 16;

/** So that plans which take turns in the slots are not all read twice. */
const runsBeforeKeeping = 2;

/** The serial of each slot's plan. */
const owners: number[] = [];
let [serials, nextSlot] = [0, 0];

export class KeptPlan {
  private readonly serial = serials++;
  private slot = 0;
  private runs = 0;

  constructor(
    readonly table: Float64Array,
    /** The positions of the buffers that differ between runs. All others must stay the same. */
    private readonly changing: readonly number[],
  ) {}

  submit(buffers: readonly Uint8Array[], small: boolean, times: Float64Array | undefined): Progress {
    const { engine } = native();
    if (owners[this.slot] !== this.serial) {
      if (++this.runs < runsBeforeKeeping) return engine.submit(this.table, buffers, small, times);
      this.runs = 0;
      this.slot = nextSlot++ % slotCount;
      owners[this.slot] = -1;
      engine.keepPlan(this.slot, this.table, buffers, this.changing);
      owners[this.slot] = this.serial;
    }
    return engine.submitKept(this.slot, buffers, small, times) ?? engine.submit(this.table, buffers, small, times);
  }
}
