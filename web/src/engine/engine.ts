/** What the worker offers. Each call brings its model, so a new worker can answer it. */

import { proxy } from "comlink";

import type { Bytes } from "../core/bytes.js";
import { type MeasuresModel, taskOf } from "../core/measures-model.js";
import type { Model } from "../core/model.js";
import { byName, type Change, type Meta, type TaskKind } from "../core/results.js";
import { Converter } from "./converter.js";
import { Convolver } from "./convolver.js";
import { Extraction } from "./extraction.js";
import { checkRuntime, Graph } from "./graph.js";
import { inputsOf, Measuring } from "./measuring.js";

const loaded = new Map<string, Promise<Graph>>();

function graph(card: { id: string; hash: string }, name: string, bytes: Bytes): Promise<Graph> {
  const key = `${card.hash}/${name}`;
  if (!loaded.has(key)) loaded.set(key, Graph.load(bytes, `${card.id}/${name}.onnx`));
  return loaded.get(key)!;
}

async function measuresGraphs({ card, graphs }: MeasuresModel): Promise<Record<string, Graph>> {
  const entries = [];
  for (const [name, bytes] of Object.entries(graphs)) entries.push([name, await graph(card, name, bytes)]);
  return Object.fromEntries(entries) as Record<string, Graph>;
}

export const engine = {
  checkRuntime,

  async extraction({ card, graph: bytes }: Model, sampleRate: number, vad: Meta["vad"]) {
    const converter = new Converter(sampleRate, await Convolver.load());
    return proxy(await Extraction.create(card, await graph(card, "extractor", bytes), converter, vad));
  },

  async measuring(model: MeasuresModel, sampleRate: number, task: TaskKind, prompted: boolean) {
    const converter = new Converter(sampleRate, await Convolver.load());
    return proxy(new Measuring(model.card, await measuresGraphs(model), converter, taskOf(model.card, task), prompted));
  },

  /** A row is a session's values, conditions and seconds of speech, with NaN for what is absent. */
  async compare(model: MeasuresModel, rows: number[][], row: number[], task: TaskKind): Promise<Change> {
    const baseline = { values: Float32Array.from(rows.flat()), shape: [rows.length, row.length] };
    const session = Float32Array.from(row);
    const inputs = { ...inputsOf(taskOf(model.card, task)), baseline, session };
    const { compare } = await measuresGraphs(model);
    const result = await compare!.run(inputs, ["change", "vector", "distance", "conditions_changed", "centre"]);
    const inUnits = model.card.measures.flatMap(({ name, log_offset: offset }, at): [string, number][] => {
      const [value, centre] = [session[at]!, result.centre[at]!];
      if (Number.isNaN(result.change[at])) return [];
      if (offset == null) return [[`${name}_difference`, value - centre]];
      return centre > 0 ? [[`${name}_percent`, 100 * (value / centre - 1)]] : [];
    });
    const names = model.card.measures.map(({ name }) => name);
    return {
      values: byName(names, result.change),
      inUnits: Object.fromEntries(inUnits),
      vector: result.vector,
      distance: result.distance[0]!,
      unusual: result.distance[0]! > 1,
      conditionsChanged: Boolean(result.conditions_changed[0]),
    };
  },
};

export type Engine = typeof engine;
