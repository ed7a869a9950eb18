import type { PackedMatrix } from '../program/place.js';
import { packedShapeOf } from '../program/weight-formats.js';
import { native } from '../runtime/addon.js';

/** A panel's width goes with the running instruction set. */
export function packedShape({ format, shape }: PackedMatrix): number[] {
  return packedShapeOf(format, shape, native().engine.panelWidth);
}
