// The script that shows a difference again. It is source, not a data file: its ops reach the C++ compiler unchecked, so
// whoever runs it must see that it is code.
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { backendOf } from '../../backend/devices.js';
import type { Device } from '../../backend/devices.js';
import { printGraph } from '../../ir/print.js';
import { opNamed } from '../../ir/registry.js';
import { runToEnd } from '../../support/steps.js';
import { checkArity } from '../../tensor/arguments.js';
import { specialise } from '../specialise.js';
import { fromBytes, madeUp, toBytes } from './elements.js';
import type { InputForm } from './elements.js';
import { differenceIn, requestOf } from './sample.js';
import type { Sample, SampleStep } from './sample.js';

interface WrittenStep extends Omit<SampleStep, 'op' | 'view'> {
  readonly op: string;
  /** An input has this, and a seed or a file. */
  readonly form?: InputForm;
  readonly file?: string;
}

interface Written extends Omit<Sample, 'backend' | 'steps'> {
  readonly device: Device;
  readonly steps: readonly WrittenStep[];
}

export interface Report {
  readonly script: string;
  /** The names of the files beside it. */
  readonly dataFiles: readonly string[];
}

/** Unlike JSON, this keeps NaN, -0 and the infinities. */
function literal(value: object): string {
  const given = Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined));
  return inspect(given, { depth: Infinity, maxArrayLength: Infinity, breakLength: Infinity, compact: true });
}

/** Into a new folder that only this user can read. */
export function writeReport(sample: Sample): Report {
  const { backend, outputs, admitsEmpty } = sample;
  const folder = mkdtempSync(join(tmpdir(), 'tracefuse-check-'));
  const steps = sample.steps.map(({ op, view, ...rest }, at): WrittenStep => {
    if (view === undefined) return { op: op.name, ...rest };
    const file = rest.seed === undefined ? `input${at}.bin` : undefined;
    if (file !== undefined) writeFileSync(join(folder, file), toBytes(backend, view), { mode: 0o600 });
    return { op: op.name, ...rest, form: { dtype: view.dtype, shape: view.shape, strides: view.strides }, file };
  });
  const { graph } = runToEnd(specialise(requestOf(sample)));
  const script = join(folder, 'reproduce.mjs');
  const source = `// The compiled results of this graph differ from those of eager code, on ${process.platform} ${process.arch}.
// Run this file with node, from a folder in which tracefuse is installed. It exits with 1 if they still differ.
//
${printGraph(graph).replaceAll(/^/gm, '// ')}
import { createRequire } from 'node:module';

const { reproduce } = createRequire(\`\${process.cwd()}/\`)('tracefuse');
const steps = [
${steps.map((step) => `  ${literal(step)},\n`).join('')}];
const difference = reproduce({ steps, ...${literal({ outputs, admitsEmpty, device: backend.device })} }, import.meta.url);
console.log(difference ?? 'The compiled and eager results agree.');
process.exitCode = difference === undefined ? 0 : 1;
`;
  writeFileSync(script, source, { mode: 0o600 });
  return { script, dataFiles: steps.flatMap(({ file }) => file ?? []) };
}

/** What such a script calls. */
export function reproduce(written: Written, scriptUrl: string): string | undefined {
  checkArity('reproduce', arguments, 2);
  const backend = backendOf(written.device);
  const steps = written.steps.map(({ op: name, form, file, ...rest }): SampleStep => {
    const op = opNamed(name);
    if (op === undefined) throw new TypeError(`reproduce: this release of tracefuse has no op named ${name}`);
    if (form === undefined) return { ...rest, op };
    const view =
      file === undefined
        ? madeUp(backend, form, rest.seed ?? 0)
        : fromBytes(backend, form, readFileSync(new URL(file, scriptUrl)));
    return { ...rest, op, view };
  });
  return differenceIn({ ...written, backend, steps }, 'native');
}
