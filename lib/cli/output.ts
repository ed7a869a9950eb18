/** Resolves when the text is written, so a slow reader holds the command back. */
export function print(text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error) => (error ? reject(error) : resolve()));
  });
}

export function printLine(line: string): Promise<void> {
  return print(`${line}\n`);
}

/** Nine digits tell any two float32 values apart, where the double's own text has up to 17. */
export function shortFloat(value: number): number {
  return Number(value.toPrecision(9));
}

export function shortFloats(values: Float32Array): number[] {
  return Array.from(values, shortFloat);
}

export function megabytes(bytes: number): string {
  return (bytes / 1e6).toFixed(1);
}
