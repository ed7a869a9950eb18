/** What a run finds. `--json` saves a `Results`. */
import type { Contender } from './contenders.js';
import type { Timing } from './timing.js';

export interface Entrant {
  readonly contender: string;
  readonly role: Contender['role'];
  readonly version: string;
  /** What a decoder reads in a step, by its own account. */
  readonly weightBytes?: number;
  readonly threads: number;
}

export interface CaseEntry extends Entrant, Timing {
  /** The largest absolute difference from any other contender's output; undefined when it ran alone. */
  readonly difference: number | undefined;
}

export interface CaseResult {
  readonly model: string;
  readonly case: string;
  readonly flops: number | undefined;
  readonly entries: readonly CaseEntry[];
}

export interface ColdResult {
  readonly model: string;
  readonly case: string;
  readonly entries: readonly (Entrant & { readonly seconds: number })[];
}

export interface RecordingResult {
  readonly ops: number;
  /** From the start of the function's body to its end. */
  readonly recording: Timing;
  /** With the guards, the kernels and reading the result. */
  readonly wholeCall: Timing;
}

export interface ScalingResult {
  readonly graph: string;
  readonly small: Timing & { readonly ops: number };
  readonly large: Timing & { readonly ops: number };
}

export interface Machine {
  readonly cpu: string;
  readonly node: string;
  readonly threads: number;
  readonly peakGflops: number;
}

export interface Results {
  readonly machine: Machine;
  readonly cases: CaseResult[];
  readonly cold: ColdResult[];
  recording?: RecordingResult;
  scaling?: readonly ScalingResult[];
}
