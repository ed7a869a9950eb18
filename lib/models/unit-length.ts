/** Plain loops, since a server scales thousands of vectors in one turn of the event loop. */
export function toUnitLength(vector: Float32Array): Float32Array {
  let squares = 0;
  for (let at = 0; at < vector.length; at++) squares += vector[at] * vector[at];
  const [unit, length] = [new Float32Array(vector.length), Math.max(Math.sqrt(squares), 1e-12)];
  for (let at = 0; at < vector.length; at++) unit[at] = vector[at] / length;
  return unit;
}
