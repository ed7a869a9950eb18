/** The command line. */
import { parseArgs } from 'node:util';
import { type Contender, contenders } from './contenders.js';
import { type Model, models } from './models.js';

export interface Options {
  readonly contenders: readonly Contender[];
  /** The models that have a chosen case, each with only those. */
  readonly models: readonly Model[];
  readonly recording: boolean;
  readonly scaling: boolean;
  readonly threads: number;
  readonly rounds: number;
  readonly cold: boolean;
  readonly json: string | undefined;
  readonly help: boolean;
}

const contenderNames = contenders.map(({ name }) => name);
const modelCaseNames = models.flatMap(({ name, cases }) => [name, ...cases.map((each) => each.name)]);
const caseNames = [...new Set(modelCaseNames), 'recording', 'scaling'];

const flags = {
  only: { type: 'string' },
  skip: { type: 'string' },
  cases: { type: 'string' },
  threads: { type: 'string', default: '2' },
  rounds: { type: 'string', default: '9' },
  'no-cold': { type: 'boolean', default: false },
  json: { type: 'string' },
  help: { type: 'boolean', default: false },
} as const;

export const usage = `Usage: npm run bench -- [flags]
  --only=a,b    contenders: ${contenderNames.join(', ')}
  --skip=a,b    contenders to leave out
  --cases=a,b   cases, or whole models: ${caseNames.join(', ')}
  --threads=n   compute threads for each contender (default ${flags.threads.default})
  --rounds=n    turns for each contender in each case (default ${flags.rounds.default})
  --no-cold     skip the compile times
  --json=file   also save the results, with every sample`;

export function chosenNames(flag: string, list: string | undefined, known: readonly string[]): Set<string> {
  const names = list?.split(',') ?? known;
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`--${flag} has '${unknown}', which is not one of ${known.join(', ')}`);
  return new Set(names);
}

export function positiveInteger(flag: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${flag} must be a positive whole number, not '${text}'`);
  return Number(text);
}

export function parseOptions(args: string[]): Options {
  const { values } = parseArgs({ args, options: flags });
  const only = chosenNames('only', values.only, contenderNames);
  if (values.skip !== undefined) for (const name of chosenNames('skip', values.skip, contenderNames)) only.delete(name);
  const cases = chosenNames('cases', values.cases, caseNames);
  const narrow = (model: Model): Model =>
    cases.has(model.name) ? model : { ...model, cases: model.cases.filter(({ name }) => cases.has(name)) };
  return {
    contenders: contenders.filter(({ name }) => only.has(name)),
    models: models.map(narrow).filter((model) => model.cases.length > 0),
    recording: cases.has('recording') && only.has('tracefuse'),
    scaling: cases.has('scaling') && only.has('tracefuse'),
    threads: positiveInteger('threads', values.threads),
    rounds: positiveInteger('rounds', values.rounds),
    cold: !values['no-cold'],
    json: values.json,
    help: values.help,
  };
}

/** The options that the benchmarks of decoding and of low precision share. */
export const timingOptions = {
  only: { type: 'string' },
  cases: { type: 'string' },
  threads: { type: 'string', default: '2' },
  rounds: { type: 'string', default: '5' },
} as const;
