/** Names come from the file, so they may be long, or hold what a terminal would obey. */
export function quote(name: string): string {
  const shown = JSON.stringify(name.length > 120 ? `${name.slice(0, 120)}...` : name);
  return shown.replace(/\p{C}/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** Without quotes where it needs none. */
export function plain(name: string): string {
  return /^[\w./+*-]{1,120}$/.test(name) ? name : quote(name);
}

/** The same kind of error, saying where it arose. Errors of other classes, which callers may test for, pass as they are. */
export function located(place: string, error: unknown): unknown {
  const Kind = [Error, RangeError, TypeError].find((each) => error instanceof Error && error.constructor === each);
  return Kind ? new Kind(`${place}: ${(error as Error).message}`, { cause: error }) : error;
}
