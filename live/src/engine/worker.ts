// ONNX Runtime, on a thread of its own so that the page never waits for it.

import { expose } from "comlink";
import * as ort from "onnxruntime-web/wasm";
import { type Feeds, mapValues, type Tensors } from "./tensors";

interface Opened {
  session: ort.InferenceSession;
  usual: Tensors; // inputs that a run need not be sent again
}

const sessions = new Map<string, Opened>();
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

  open: (graph: string, bytes: ArrayBuffer, usual: Tensors) =>
    inTurn(async () => {
      const session = await ort.InferenceSession.create(bytes, { logSeverityLevel: 3 });
      sessions.set(graph, { session, usual });
    }),

  run: (graph: string, feeds: Feeds) =>
    inTurn(async (): Promise<Tensors> => {
      const { session, usual } = sessions.get(graph) as Opened;
      const inputs = session.inputNames.map((name) => {
        const { data, dims } = feeds[name] ?? usual[name];
        return [name, new ort.Tensor(data instanceof Int32Array ? "int32" : "float32", data, dims)];
      });
      const outputs = await session.run(Object.fromEntries(inputs));
      return mapValues(outputs, ({ dims, data }) => ({ dims, data: data as Float32Array }));
    }),
};

export type Service = typeof service;
expose(service);
