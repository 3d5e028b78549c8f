// ONNX Runtime, on a thread of its own so that the page never waits for it.

import { expose } from "comlink";
import * as ort from "onnxruntime-web/wasm";
import { type Feeds, mapValues, type Tensors } from "./tensors";

const sessions = new Map<string, ort.InferenceSession>();
let turn: Promise<unknown> = Promise.resolve();

/** The runtime does one thing at a time, and several demos may ask at once. */
function inTurn<T>(job: () => Promise<T>): Promise<T> {
  const done = turn.then(job, job);
  turn = done;
  return done;
}

const service = {
  start(wasm: ArrayBuffer): void {
    ort.env.wasm.wasmBinary = wasm;
    ort.env.wasm.numThreads = 1; // more would need headers that a static host does not send
    ort.env.logLevel = "error";
  },

  open: (graph: string, bytes: ArrayBuffer) =>
    inTurn(async () => {
      sessions.set(graph, await ort.InferenceSession.create(bytes, { logSeverityLevel: 3 }));
    }),

  run: (graph: string, feeds: Feeds) =>
    inTurn(async (): Promise<Tensors> => {
      const session = sessions.get(graph) as ort.InferenceSession;
      const inputs = session.inputNames.map((name) => {
        const { data, dims } = feeds[name];
        return [name, new ort.Tensor(data instanceof Int32Array ? "int32" : "float32", data, dims)];
      });
      const outputs = await session.run(Object.fromEntries(inputs));
      return mapValues(outputs, ({ dims, data }) => ({ dims, data: data as Float32Array }));
    }),
};

export type Service = typeof service;
expose(service);
