/** The models' results as the Markdown tables of docs/performance.md. */
import { markdownTable } from '../markdown.js';
import type { CaseResult, Results } from '../results.js';
import { formatSpeed, speedOf, timeOf, titleOf, ways } from './speeds.js';

/** Each column shows the fastest of a library's contenders. */
const libraries = [
  { title: 'tracefuse', contenders: ['tracefuse'] },
  { title: 'onnxruntime-node', contenders: ['onnxruntime', 'onnxruntime-fused'] },
  { title: 'OpenVINO', contenders: ['openvino'] },
  { title: 'PyTorch eager', contenders: ['torch-eager'] },
  { title: '`torch.compile`', contenders: ['torch-compile', 'torch-autotune'] },
];

const cell = (value: number | undefined, format: (value: number) => string): string =>
  value === undefined ? '' : format(value);

const formatMs = (ms: number): string => (ms < 1000 ? ms.toPrecision(3) : ms.toFixed(0));

export function timesTable({ machine, cases }: Results): string {
  const row = (result: CaseResult): string[] => [
    titleOf(result),
    ...libraries.map(({ contenders }) => cell(timeOf(result, contenders), formatMs)),
    cell(result.flops, (flops) => formatMs(flops / machine.peakGflops / 1e6)),
  ];
  return markdownTable(['Median ms', ...libraries.map(({ title }) => title), 'At the FMA peak'], cases.map(row));
}

export function speedsTable(cases: readonly CaseResult[]): string {
  const row = (result: CaseResult): string[] => [
    titleOf(result),
    ...ways.map(({ contender }) => cell(speedOf(result, contender), formatSpeed)),
  ];
  return markdownTable(['Speed', ...ways.map(({ title }) => title)], cases.map(row));
}
