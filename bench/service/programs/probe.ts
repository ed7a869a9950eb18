/** Runs inside a server's process, and answers each message of the parent with a sample. */
import { monitorEventLoopDelay } from 'node:perf_hooks';

export interface Sample {
  readonly rssBytes: number;
  /** Of the event loop, since the server was last told to 'reset'. */
  readonly delayMs: { readonly p99: number; readonly max: number };
}

// It records the time between the ticks of a timer, so each figure includes this millisecond.
const delay = monitorEventLoopDelay({ resolution: 1 });
delay.enable();
process.on('message', (message) => {
  if (message === 'reset') delay.reset();
  const delayMs = { p99: delay.percentile(99) / 1e6, max: delay.max / 1e6 };
  process.send?.({ rssBytes: process.memoryUsage.rss(), delayMs } satisfies Sample);
});
process.on('disconnect', () => process.exit());
