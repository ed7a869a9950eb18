// Prints a tensor the way PyTorch does. Of a large one only the edges are read.
import { backendOf } from '../backend/devices.js';
import type { Device } from '../backend/devices.js';
import type { View } from '../execute/view.js';
import * as build from '../ir/build.js';
import type { Node } from '../ir/node.js';
import { formatShape } from '../ir/shape.js';
import { product } from '../ir/size.js';
import { range } from '../support/collections.js';
import { isFloat } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { elementsIn, readableForm, transform } from './host.js';

const summariseAbove = 1000;
const edge = 3;
const lineWidth = 80;
const prefix = 'tensor(';
const impliedDTypes: readonly DType[] = ['float32', 'int64', 'bool'];

function floatFormat(values: readonly number[]): (value: number) => string {
  const magnitudes = values.filter((value) => Number.isFinite(value) && value !== 0).map(Math.abs);
  const largest = magnitudes.reduce((a, b) => Math.max(a, b), 0);
  const smallest = magnitudes.reduce((a, b) => Math.min(a, b), Infinity);
  if (largest > 1e8 || smallest < 1e-4 || largest / smallest > 1000) {
    return (value) => value.toExponential(4).replace(/e([+-])(\d)$/, 'e$10$2');
  }
  return magnitudes.every(Number.isInteger) ? (value) => `${value}.` : (value) => value.toFixed(4);
}

function formatElements(elements: readonly (number | bigint)[], dtype: DType): string[] {
  if (dtype === 'bool') return elements.map((element) => String(element !== 0));
  if (!isFloat(dtype)) return elements.map(String);
  const values = elements.map(Number);
  const format = floatFormat(values);
  return values.map((value) => {
    if (Number.isNaN(value)) return 'nan';
    const sign = value < 0 || Object.is(value, -0) ? '-' : '';
    return sign + (Number.isFinite(value) ? format(Math.abs(value)) : 'inf');
  });
}

function edgesOf(node: Node, dim: number, size: number): Node {
  return build.cat([build.slice(node, dim, 0, edge), build.slice(node, dim, size - edge, edge)], dim);
}

function formatBody(device: Device, view: View): string {
  const cut = view.shape.map((size) => product(view.shape) > summariseAbove && size > 2 * edge);
  const edges = transform(device, view, (whole) =>
    view.shape.reduce((node, size, dim) => (cut[dim] ? edgesOf(node, dim, size) : node), whole),
  );
  const shown = readableForm(device, edges, view.dtype);
  const texts = formatElements([...elementsIn(backendOf(device).readSync(shown), shown.dtype)], view.dtype);
  const width = texts.reduce((widest, text) => Math.max(widest, text.length), 0);
  const rank = view.shape.length;

  const formatFrom = (dim: number, start: number): string => {
    if (dim === rank) return texts[start].padStart(width);
    const stride = product(shown.shape.slice(dim + 1));
    const items = range(shown.shape[dim]).map((index) => formatFrom(dim + 1, start + index * stride));
    if (cut[dim]) items.splice(edge, 0, '...');
    const indent = ' '.repeat(prefix.length + dim + 1);
    const perLine = dim === rank - 1 ? Math.max(1, Math.floor((lineWidth - indent.length) / (width + 2))) : 1;
    const lines = range(Math.ceil(items.length / perLine)).map((line) =>
      items.slice(line * perLine, (line + 1) * perLine),
    );
    return `[${lines.map((line) => line.join(', ')).join(`,${'\n'.repeat(Math.max(1, rank - dim - 1))}${indent}`)}]`;
  };
  return formatFrom(0, 0);
}

export function formatTensor(device: Device, view: View): string {
  const parts = view.shape.includes(0) ? ['[]', `shape=${formatShape(view.shape)}`] : [formatBody(device, view)];
  if (device !== 'cpu') parts.push(`device='${device}'`);
  if (!impliedDTypes.includes(view.dtype)) parts.push(`dtype=${view.dtype}`);
  return `${prefix}${parts.join(', ')})`;
}
