// TRACEFUSE_CHECK=1: each compiled run is compared with eager code, and a difference is cut down to a script that shows it.
import type { View } from '../../execute/view.js';
import { parseFlag } from '../../runtime/settings.js';
import { messageOf } from '../../support/describe.js';
import { warnOnce } from '../../support/log.js';
import { formatSite } from '../../support/site.js';
import { withoutRecorder } from '../../tensor/recorder.js';
import type { TracedRun } from '../diagnosis.js';
import type { Settings } from '../options.js';
import type { Variant } from '../variant.js';
import { differenceFromEager } from './compare.js';
import { minify } from './minify.js';
import { writeReport } from './report.js';
import { differenceIn, sampleOf } from './sample.js';

let isOn: boolean | undefined;

export function checksRuns(): boolean {
  return (isOn ??= parseFlag('TRACEFUSE_CHECK', false));
}

const reported = new WeakSet<Variant>();

function writeSmallest({ backend }: Settings, variant: Variant, run: TracedRun): string {
  try {
    const smallest = minify(sampleOf(run, variant), (sample) => differenceIn(sample, backend) !== undefined);
    const { script, dataFiles } = writeReport(smallest);
    const count = smallest.steps.filter(({ view }) => view === undefined).length;
    const data =
      dataFiles.length === 0
        ? "It has the graph's ops, shapes and scalars, and no element of your weights or inputs."
        : `The difference depends on the data, so ${dataFiles.join(', ')} beside it hold elements of your weights or ` +
          'inputs, or values computed from them. Send those only if you may share that data.';
    return `${script} shows it with ${count} ${count === 1 ? 'op' : 'ops'}. ${data}`;
  } catch (error) {
    return `No script that shows it could be written: ${messageOf(error)}`;
  }
}

/** It waits for the run. The caller still gets the compiled results, so that checking changes no outcome. */
export function checkRun(settings: Settings, variant: Variant, run: TracedRun, outputs: readonly View[]): void {
  if (reported.has(variant)) return;
  const difference = differenceFromEager(run, variant.outputs, outputs);
  if (difference === undefined) return;
  reported.add(variant);
  const written = withoutRecorder(() => writeSmallest(settings, variant, run));
  warnOnce(`the graph at ${formatSite(run.steps[0].site)} does not agree with eager code: ${difference}. ${written}`);
}
