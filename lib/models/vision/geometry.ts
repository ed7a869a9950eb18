// How an image of any size becomes one that a model takes.

export type Size = readonly [height: number, width: number];

export interface Geometry {
  /** Of the result. If that `varies`, these are for a photograph of the usual shape. */
  readonly height: number;
  readonly width: number;
  /** Whether the result is the whole resized image. Otherwise its middle is cut out. */
  readonly varies?: boolean;
  readonly resize: (image: Size) => Size;
  /** How half of what is cut off becomes a whole number. The default is to round it down. */
  readonly roundMargin?: (margin: number) => number;
}

/** The most pixels on a side of a result whose size is fixed. */
export const maxSize = 1024;

/** As Python rounds. */
export function roundToEven(value: number): number {
  return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}

export function byShorterSide(side: number): Geometry['resize'] {
  return ([height, width]) => {
    const scaled = (length: number): number => Math.floor((side * length) / Math.min(height, width));
    return [scaled(height), scaled(width)];
  };
}

/** The shorter side gets the first length, unless the longer one would then be over the second. */
export function withinSides(shortest: number, longest: number): Geometry['resize'] {
  return ([height, width]) => {
    const [shorter, longer] = [Math.min(height, width), Math.max(height, width)];
    const exact = (longer / shorter) * shortest > longest ? (longest * shorter) / longer : shortest;
    const [first, second] = [roundToEven(exact), Math.floor((exact * longer) / shorter)];
    if (first === shorter) return [height, width];
    return width < height ? [second, first] : [first, second];
  };
}

export function withinBox(box: Size): Geometry['resize'] {
  return ([height, width]) => {
    const scale = Math.min(box[0] / height, box[1] / width);
    return [Math.floor(height * scale), Math.floor(width * scale)];
  };
}

export function stretched([height, width]: Size): Geometry {
  return { height, width, resize: () => [height, width] };
}

/** Keeps all of the resized image, and at least a pixel on each side. */
export function uncropped(resize: Geometry['resize']): Geometry {
  const atLeastOne = (image: Size): Size => {
    const [height, width] = resize(image);
    return [Math.max(height, 1), Math.max(width, 1)];
  };
  const [height, width] = atLeastOne([3, 4]);
  return { height, width, varies: true, resize: atLeastOne };
}
