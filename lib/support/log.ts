const topics = ['graph', 'breaks', 'guards', 'recompiles', 'passes', 'fusion', 'program', 'code'] as const;

export type Topic = (typeof topics)[number];

const maxRememberedWarnings = 1000;
const warned = new Set<string>();

export function warnOnce(message: string): void {
  if (warned.has(message) || warned.size >= maxRememberedWarnings) return;
  warned.add(message);
  process.emitWarning(message, 'TracefuseWarning');
}

let enabled: ReadonlySet<string> | undefined;

function readTopics(): ReadonlySet<string> {
  const asked = (process.env.TRACEFUSE_LOGS ?? '').split(/[\s,]+/).filter(Boolean);
  for (const name of asked) {
    if (!topics.includes(name as Topic)) warnOnce(`TRACEFUSE_LOGS has no topic "${name}": use ${topics.join(', ')}`);
  }
  return new Set(asked);
}

export function isLogged(topic: Topic): boolean {
  return (enabled ??= readTopics()).has(topic);
}

/** The text is built only when TRACEFUSE_LOGS asks for the topic. */
export function log(topic: Topic, text: () => string): void {
  if (isLogged(topic)) process.stderr.write(`[tracefuse ${topic}] ${text()}\n`);
}

const maxRememberedLines = 1000;
const logged = new Set<string>();

/** For what happens again in each call, or in each round of a loop. */
export function logOnce(topic: Topic, text: () => string): void {
  if (!isLogged(topic)) return;
  const line = text();
  if (logged.has(line)) return;
  if (logged.size < maxRememberedLines) logged.add(line);
  log(topic, () => line);
}
