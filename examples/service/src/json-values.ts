const [quote, backslash, comma, bracket, brace] = Buffer.from('"\\,[{');

/** About how many values parsing would make. Each takes memory and time, however few its bytes, as `{}` shows. */
export function countValues(json: string): number {
  let values = 0;
  let inString = false;
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === quote) inString = !inString;
    else if (code === backslash) at++;
    else if (!inString && (code === comma || code === bracket || code === brace)) values++;
  }
  return values;
}
