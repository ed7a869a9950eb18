import type { DownloadProgress } from '../models/index.js';
import { megabytes } from './output.js';

/** Smaller files arrive before a line about them could be read. */
const reportFromBytes = 1e6;

export interface ProgressDisplay {
  readonly update: (progress: DownloadProgress) => void;
  /** Ends a line that a failure left open. */
  close(): void;
}

/** A terminal gets one line a file, rewritten in place. A log gets a line for each quarter. */
export function progressDisplay(stream: { isTTY?: boolean; write(text: string): unknown }): ProgressDisplay {
  const steps = stream.isTTY ? 100 : 4;
  let shown = '';
  let lineIsOpen = false;
  return {
    update({ file, loaded, total }) {
      if ((total ?? loaded) < reportFromBytes) return;
      const step = `${file} ${Math.floor(total === undefined ? loaded / 1e7 : (steps * loaded) / total)}`;
      if (step === shown) return;
      const open = stream.isTTY === true && loaded !== total;
      const amount = total === undefined ? megabytes(loaded) : `${megabytes(loaded)} of ${megabytes(total)}`;
      stream.write(`${lineIsOpen ? '\r\x1b[K' : ''}Downloading ${file}: ${amount} MB${open ? '' : '\n'}`);
      [shown, lineIsOpen] = [step, open];
    },
    close() {
      if (lineIsOpen) stream.write('\n');
      lineIsOpen = false;
    },
  };
}
