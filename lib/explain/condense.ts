// Keeps a large diagram readable: what repeats is drawn once, and what is past the limit is left out.
import { getKnown, getOrAdd } from '../support/collections.js';
import type { Box, Diagram } from './diagram.js';
import { counted } from './findings.js';

/** In one drawing, with those inside kernels. */
export const maxBoxes = 800;

/** Fewer, such as an attention's query, key and value, are clearer side by side. */
const minAlike = 4;

function numbering(): (key: unknown) => number {
  const numbers = new Map<string, number>();
  return (key) => getOrAdd(numbers, JSON.stringify(key), () => numbers.size);
}

/** Two boxes get one number if they say the same, and so does everything before them and everything after them. */
function likenesses(diagram: Diagram): number[] {
  const numberOf = numbering();
  const before: number[] = [];
  for (const { kind, title, notes, inputs } of diagram) {
    before.push(numberOf([kind, title, notes, inputs.map((input) => before[input])]));
  }
  const users = diagram.map(() => new Set<number>());
  const whole = diagram.map(() => 0);
  for (let at = diagram.length - 1; at >= 0; at--) {
    whole[at] = numberOf([before[at], [...users[at]].sort((a, b) => a - b)]);
    for (const input of diagram[at].inputs) users[input].add(whole[at]);
  }
  return whole;
}

/** Each after its inputs, and otherwise as near to the present order as can be. Alike boxes never feed one another. */
function inputsFirst(boxes: ReadonlyMap<number, Box>): Diagram {
  const positions = new Map<number, number>();
  const stack = [...boxes.keys()].reverse();
  for (let top = stack.at(-1); top !== undefined; top = stack.at(-1)) {
    const missing = getKnown(boxes, top).inputs.filter((input) => !positions.has(input));
    if (missing.length > 0) {
      stack.push(...missing);
    } else {
      getOrAdd(positions, top, () => positions.size);
      stack.pop();
    }
  }
  return [...positions.keys()].map((at) => {
    const box = getKnown(boxes, at);
    return { ...box, inputs: box.inputs.map((input) => getKnown(positions, input)) };
  });
}

/** Parallel branches that are alike become the first of them. */
function foldAlike(diagram: Diagram): Diagram {
  const likeness = likenesses(diagram);
  const alike = new Map<number, number[]>();
  diagram.forEach((_, at) => getOrAdd(alike, likeness[at], () => []).push(at));
  const membersOf = (at: number): number[] => {
    const members = getKnown(alike, likeness[at]);
    return members.length >= minAlike ? members : [at];
  };

  const folded = new Map<number, Box>();
  diagram.forEach((box, at) => {
    const members = membersOf(at);
    if (members[0] !== at) return;
    const inputs = members.flatMap((member) => diagram[member].inputs).map((input) => membersOf(input)[0]);
    folded.set(at, { ...box, inputs: [...new Set(inputs)], count: members.length });
  });
  return inputsFirst(folded);
}

/** A kernel's ops are drawn where it first comes. */
function openKernelsOnce(diagram: Diagram): Diagram {
  const opened = new Set<string>();
  return diagram.map((box): Box => {
    if (box.contents === undefined) return box;
    if (box.contents.length > 1 && opened.has(box.title)) {
      return { ...box, notes: [...box.notes, `${counted(box.contents.length, 'op')}, as above`], contents: undefined };
    }
    opened.add(box.title);
    return { ...box, contents: foldAlike(box.contents) };
  });
}

export function condense(diagram: Diagram): { drawn: Diagram; leftOut: number } {
  const boxes = openKernelsOnce(foldAlike(diagram));
  const drawn: Box[] = [];
  let room = maxBoxes;
  for (const box of boxes) {
    if (room > 0) drawn.push({ ...box, contents: box.contents?.slice(0, room - 1) });
    room -= 1 + (box.contents?.length ?? 0);
  }
  return { drawn, leftOut: Math.max(0, -room) };
}
