export interface StoredTensor {
  dtype: string;
  shape: readonly number[];
  data: ArrayBufferView;
}

/** A file with any header, valid or not. */
export function withHeader(header: unknown, data: Uint8Array = new Uint8Array(), padding = 0): Buffer {
  const json = Buffer.from((typeof header === 'string' ? header : JSON.stringify(header)) + ' '.repeat(padding));
  return Buffer.concat([new Uint8Array(BigUint64Array.of(BigInt(json.length)).buffer), json, data]);
}

/** `padding` moves the data, and so changes its alignment. */
export function safetensorsBytes(tensors: Iterable<readonly [string, StoredTensor]>, padding = 0): Buffer {
  const parts: Uint8Array[] = [];
  let end = 0;
  const entries = Array.from(tensors, ([key, { dtype, shape, data }]) => {
    parts.push(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
    end += data.byteLength;
    return [key, { dtype, shape, data_offsets: [end - data.byteLength, end] }];
  });
  return withHeader(Object.fromEntries(entries), Buffer.concat(parts), padding);
}
