/** The main thread's way to the worker, in which all arithmetic runs. */

import { type Remote, wrap } from "comlink";

import { PrivsdkError } from "./core/errors.js";
import type { Engine } from "./engine/engine.js";

let shared: Remote<Engine> | undefined;
const waiting = new Set<(error: Error) => void>();

export function engine(): Remote<Engine> {
  if (shared) return shared;
  const worker = new Worker(new URL("./engine/worker.js", import.meta.url), { type: "module" });
  worker.addEventListener("error", () => {
    shared = undefined;
    worker.terminate();
    for (const fail of waiting) fail(new PrivsdkError("privsdk's worker stopped or did not load; reload the page"));
  });
  return (shared = wrap<Engine>(worker));
}

/** Await a call to the worker. Comlink by itself would lose an error's class, and wait for a dead worker. */
export function answer<T>(call: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    waiting.add(reject);
    call
      .then(resolve, (error: Error) => reject(error.name === "PrivsdkError" ? new PrivsdkError(error.message) : error))
      .finally(() => waiting.delete(reject))
      .catch(reject);
  });
}

/** Start the runtime, and return whether it gives a known answer. No model loads where it does not. */
export function checkRuntime(): Promise<boolean> {
  return answer(engine().checkRuntime());
}

/** One recording in progress. The chunk size never changes the result, and no `push` need be awaited. */
export interface Stream<Part, Whole> {
  /** Take one channel of floats in -1..1. */
  push(samples: Float32Array): Promise<Part>;
  flush(): Promise<Whole>;
}

export async function remoteStream<Part, Whole>(opening: Promise<Stream<Part, Whole>>): Promise<Stream<Part, Whole>> {
  const stream = await answer(opening);
  // A view would be copied with all of its buffer.
  const own = (samples: Float32Array) => (samples instanceof Float32Array ? samples.slice() : samples);
  return { push: (samples) => answer(stream.push(own(samples))), flush: () => answer(stream.flush()) };
}
