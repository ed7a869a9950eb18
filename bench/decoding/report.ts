/** Results as Markdown. */
import { markdownTable } from '../markdown.js';
import { fastestPeer } from '../report.js';
import { quantized } from './contenders.js';
import type { DecodingResult } from './measure.js';
import type { Perplexities } from './perplexity.js';

const percent = (fraction: number, digits = 0): string => `${(100 * fraction).toFixed(digits)}%`;

export function formatDecoding({ model, entries, bytesPerToken, memory }: DecodingResult): string {
  const limitMs = bytesPerToken / memory.gigabytesPerSecond / 1e6;
  const peer = fastestPeer(entries, ({ medianMs }) => medianMs);
  const subject = entries.find(({ role }) => role === 'subject');
  const rows = entries.map(({ contender, role, version, medianMs, spread, sameTokens }) => {
    const isQuantized = contender === quantized.name;
    const rival = isQuantized ? subject : role === 'peer' ? undefined : peer;
    return [
      contender.startsWith('tracefuse') ? contender : `${contender} ${version}`,
      medianMs.toFixed(1),
      percent(spread),
      isQuantized ? '' : percent(limitMs / medianMs),
      rival === undefined ? '' : `${(rival.medianMs / medianMs).toFixed(2)}x${isQuantized ? ' of float32' : ''}`,
      String(sameTokens),
    ];
  });
  return [
    `${model}: ${(bytesPerToken / 1e6).toFixed(0)} MB a token. Memory reads at ` +
      `${memory.gigabytesPerSecond.toFixed(1)} GB/s (${memory.pattern}), so the limit is ${limitMs.toFixed(1)} ms.`,
    markdownTable(['Contender', 'ms a token', 'Spread', 'Of the bandwidth', 'Speed', 'Same tokens'], rows),
  ].join('\n\n');
}

export function formatPerplexities(model: string, { tokens, stored, int8 }: Perplexities): string {
  const change = percent(int8 / stored - 1, 2);
  return `${model}: on ${tokens} tokens the perplexity is ${stored.toFixed(2)}, and ${int8.toFixed(2)} in int8 (${change}).`;
}
