// Plain arrays with shapes, as they pass between the page and the runtime.

import { randomNormal } from "d3-random";

export interface Tensor<Data = Float32Array> {
  dims: readonly number[];
  data: Data;
}
export type Tensors = Record<string, Tensor>;
export type Feeds = Record<string, Tensor<Float32Array | Int32Array>>;
export type Random = () => number; // uniform, from 0 to 1

export const sizeOf = (dims: readonly number[]) => dims.reduce((a, b) => a * b, 1);
export const vector = (values: number[]): Tensor => ({
  dims: [values.length],
  data: Float32Array.from(values),
});
export const scalar = (value: number): Tensor => ({ dims: [], data: Float32Array.of(value) });
export const zeros = (dims: readonly number[]): Tensor => ({
  dims,
  data: new Float32Array(sizeOf(dims)),
});

export function idRows(rows: number[][]): Tensor<Int32Array> {
  return { dims: [rows.length, rows[0].length], data: Int32Array.from(rows.flat()) };
}

export function normal(dims: readonly number[], mean: number, std: number, random: Random): Tensor {
  const draw = randomNormal.source(random)(mean, std);
  return { dims, data: zeros(dims).data.map(() => draw()) };
}

/** A view, like `tensor[i, j]` in PyTorch. */
export function at(tensor: Tensor, ...indices: number[]): Tensor {
  return indices.reduce(({ dims: [count, ...dims], data }, index) => {
    const start = (index < 0 ? count + index : index) * sizeOf(dims);
    return { dims, data: data.subarray(start, start + sizeOf(dims)) };
  }, tensor);
}

export function mapped({ dims, data }: Tensor, f: (x: number, index: number) => number): Tensor {
  return { dims, data: data.map(f) };
}

export const minus = (a: Tensor, b: Tensor) => mapped(a, (x, i) => x - b.data[i]);
export const largest = ({ data }: Tensor) => data.reduce((a, x) => Math.max(a, Math.abs(x)), 0);

/** One matrix under another. */
export function stacked(top: Tensor, bottom: Tensor): Tensor {
  const both = zeros([top.dims[0] + bottom.dims[0], top.dims[1]]);
  both.data.set(top.data);
  both.data.set(bottom.data, top.data.length);
  return both;
}

export function mapValues<A, B>(record: Record<string, A>, f: (value: A, key: string) => B) {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, f(value, key)]));
}
