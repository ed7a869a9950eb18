// Where a tensor's elements lie in a buffer, and how views change that. All in elements, not bytes.
import type { ViewNode } from './node.js';
import { groupDims } from './shape.js';
import type { Shape } from './shape.js';
import { plus, times } from './size.js';
import type { Size } from './size.js';
import { knownEqual } from './symbols.js';

export interface Layout<S extends Size = Size> {
  readonly shape: readonly S[];
  readonly strides: readonly S[];
  readonly offset: S;
}

export function contiguousLayout(shape: readonly number[]): Layout<number>;
export function contiguousLayout(shape: Shape): Layout;
export function contiguousLayout(shape: Shape): Layout {
  const strides = shape.slice();
  let stride: Size = 1;
  for (let dim = shape.length - 1; dim >= 0; dim--) {
    strides[dim] = stride;
    stride = times(stride, shape[dim]);
  }
  return { shape, strides, offset: 0 };
}

export function isContiguous({ shape, strides }: Layout): boolean {
  let stride: Size = 1;
  for (let dim = shape.length - 1; dim >= 0; dim--) {
    if (shape[dim] !== 1 && !knownEqual(strides[dim], stride)) return shape.includes(0);
    stride = times(stride, shape[dim]);
  }
  return true;
}

export function permuteLayout({ shape, strides, offset }: Layout, dims: readonly number[]): Layout {
  return { shape: dims.map((dim) => shape[dim]), strides: dims.map((dim) => strides[dim]), offset };
}

export function expandLayout(layout: Layout, shape: Shape): Layout {
  if (layout.shape === shape) return layout;
  const lead = shape.length - layout.shape.length;
  const repeats = (dim: number): boolean => dim < 0 || knownEqual(layout.shape[dim], 1);
  const strides = shape.map((_, dim) => (repeats(dim - lead) ? 0 : layout.strides[dim - lead]));
  return { shape, strides, offset: layout.offset };
}

export function sliceLayout({ shape, strides, offset }: Layout, dim: number, [start, length, step]: Shape): Layout {
  return {
    shape: shape.with(dim, length),
    strides: strides.with(dim, times(strides[dim], step)),
    offset: plus(offset, times(strides[dim], start)),
  };
}

/** Nothing when the elements would have to move. */
export function reshapeLayout(layout: Layout, shape: Shape): Layout | undefined {
  if (isContiguous(layout)) return { shape, strides: contiguousLayout(shape).strides, offset: layout.offset };
  const strides: Size[] = shape.map(() => 0);
  for (const { from, to } of groupDims(layout.shape, shape)) {
    const merges = from
      .slice(1)
      .every((dim, before) => knownEqual(layout.strides[from[before]], times(layout.strides[dim], layout.shape[dim])));
    if (!merges) return undefined;
    let stride = from.length > 0 ? layout.strides[from[from.length - 1]] : 0;
    for (const dim of to.toReversed()) {
      strides[dim] = stride;
      stride = times(stride, shape[dim]);
    }
  }
  return { shape, strides, offset: layout.offset };
}

/** The layout of a view, given its input's. */
export function viewLayout(node: ViewNode, layout: Layout): Layout | undefined {
  switch (node.kind) {
    case 'permute':
      return permuteLayout(layout, node.attrs.dims);
    case 'expand':
      return expandLayout(layout, node.shape);
    case 'slice':
      return sliceLayout(layout, node.attrs.dim, node.sizes);
    case 'unfold': {
      const [{ dim }, [count, , step]] = [node.attrs, node.sizes];
      const { strides } = sliceLayout(layout, dim, [0, count, step]);
      return { shape: node.shape, strides: [...strides, layout.strides[dim]], offset: layout.offset };
    }
    case 'reshape':
      break;
  }
  return reshapeLayout(layout, node.shape);
}
