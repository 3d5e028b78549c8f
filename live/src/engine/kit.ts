// What a demo is handed once its downloads are in: the runtime, the tokenizer and the models.
// scripts/build_live.py writes what is read here.

import { type Remote, transfer, wrap } from "comlink";
import { asset } from "./assets";
import {
  type Feeds,
  mapValues,
  normal,
  type Random,
  sizeOf,
  type Tensors,
  vector,
} from "./tensors";
import { Vocabulary } from "./vocabulary";
import type { Service } from "./worker";

export interface Card {
  colour: string;
  parameters: number;
  loss: number | null; // on the test split, if it is trained
  tensors: Record<string, { dims: number[]; mean: number; std: number }>; // how each starts
  pattentions: { path: string; tau: number; valueStd: number }[];
}

export interface Facts {
  inputs: number[][];
  targets: number[][];
  shares: number[];
  batchSize: number;
  rate: number;
  epsilon: number;
  warmUp: number;
  steps: { before: number; after: number };
  growth: number;
}

interface About {
  tokenizer: object;
  labels: string[];
  context: number;
  cards: Record<string, Card>;
  facts: Facts;
}

export interface Needs {
  trained?: string[]; // a graph and its weights
  graphs?: string[];
}

export interface Kit {
  about: About;
  vocabulary: Vocabulary;
  trained: Record<string, Tensors>;
  run(graph: string, feeds: Feeds): Promise<Tensors>;
}

export function assetsFor({ trained = [], graphs = [] }: Needs): string[] {
  const opened = [...trained, ...graphs].map((name) => `${name}.onnx`);
  return ["about", "worker", "runtime", ...opened, ...trained.map((name) => `${name}.weights`)];
}

let started: Promise<Remote<Service>> | undefined; // the page's demos share it

async function startWorker(): Promise<Remote<Service>> {
  const source = new Blob([await (await asset("worker")).text()], { type: "text/javascript" });
  const wasm = await (await asset("runtime")).arrayBuffer();
  const worker = new Worker(URL.createObjectURL(source));
  const service = wrap<Service>(worker);
  await new Promise((resolve, reject) => {
    worker.onerror = () => reject(new Error("this browser would not start the runtime"));
    service.start(transfer(wasm, [wasm])).then(resolve, reject);
  });
  return service;
}

export async function openKit({ trained = [], graphs = [] }: Needs): Promise<Kit> {
  started ??= startWorker().catch((error) => {
    started = undefined;
    throw error;
  });
  const service = await started;
  const about: About = await (await asset("about")).json();
  const weights: Kit["trained"] = {};
  for (const name of trained) {
    const bytes = await (await asset(`${name}.weights`)).arrayBuffer();
    weights[name] = unpacked(about.cards[name], bytes);
  }
  for (const name of [...trained, ...graphs]) {
    const bytes = await (await asset(`${name}.onnx`)).arrayBuffer();
    await service.open(name, bytes, weights[name] ?? {});
  }
  const run = (graph: string, feeds: Feeds) => {
    const unsent = Object.entries(feeds).filter(([name, x]) => x !== weights[graph]?.[name]);
    return service.run(graph, Object.fromEntries(unsent));
  };
  return {
    about,
    vocabulary: new Vocabulary(about.tokenizer, about.labels),
    trained: weights,
    run,
  };
}

/** The weights are stored as bfloat16, which is the upper half of a float32. */
function unpacked(card: Card, bytes: ArrayBuffer): Tensors {
  const bits = new Uint32Array(new Uint16Array(bytes));
  for (let i = 0; i < bits.length; i++) bits[i] <<= 16;
  const all = new Float32Array(bits.buffer);
  let end = 0;
  const tensors = mapValues(card.tensors, ({ dims }) => {
    end += sizeOf(dims);
    return { dims, data: all.slice(end - sizeOf(dims), end) };
  });
  return { ...tensors, tau: tauOf(card) };
}

/** Untrained weights, drawn as xfkit draws them. */
export function fresh(card: Card, random: Random): Tensors {
  const tensors = mapValues(card.tensors, ({ dims, mean, std }) => normal(dims, mean, std, random));
  return { ...tensors, tau: tauOf(card) };
}

const tauOf = (card: Card) => vector(card.pattentions.map((layer) => layer.tau));
