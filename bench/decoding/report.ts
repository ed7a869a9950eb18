/** Results as Markdown. */
import { markdownTable } from '../markdown.js';
import { fastestPeer } from '../report.js';
import { quantized } from './contenders.js';
import { type DecodingResult, shareOfBandwidth } from './measure.js';

const percent = (fraction: number | undefined): string =>
  fraction === undefined ? '' : `${(100 * fraction).toFixed(0)}%`;

export function formatDecoding(result: DecodingResult): string {
  const { entries, bytesPerToken, memory } = result;
  const peer = fastestPeer(entries, ({ medianMs }) => medianMs);
  const subject = entries.find(({ role }) => role === 'subject');
  const rows = entries.map((entry) => {
    const { contender, role, version, weightBytes = bytesPerToken, medianMs, spread, sameTokens } = entry;
    const isQuantized = contender === quantized.name;
    const rival = isQuantized ? subject : role === 'peer' ? undefined : peer;
    return [
      contender.startsWith('tracefuse') ? contender : `${contender} ${version}`,
      medianMs.toFixed(2),
      percent(spread),
      (weightBytes / 1e6).toFixed(0),
      percent(shareOfBandwidth(result, entry)),
      rival === undefined ? '' : `${(rival.medianMs / medianMs).toFixed(2)}x${isQuantized ? ' of float32' : ''}`,
      String(sameTokens),
    ];
  });
  const bandwidth = memory ? `: memory reads at ${memory.gigabytesPerSecond.toFixed(1)} GB/s (${memory.pattern})` : '';
  const header = ['Contender', 'ms a token', 'Spread', 'MB a token', 'Of the bandwidth', 'Speed', 'Same tokens'];
  return `${result.model} ${result.case}${bandwidth}\n\n${markdownTable(header, rows)}`;
}
