import { native } from '../runtime/addon.js';

/** Of a packed `[depth, columns]` matrix. A panel's width goes with the running instruction set. */
export function packedShape([depth, columns]: readonly number[]): number[] {
  const { panelWidth } = native().engine;
  return [Math.ceil(columns / panelWidth), depth, panelWidth];
}
