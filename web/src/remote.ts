/** Calls to the engine, which does all arithmetic. In a browser it runs in a worker. */

import { startEngine } from "#platform";
import type { Remote } from "comlink";

import { PrivsdkError } from "./core/errors.js";
import type { Engine } from "./engine/engine.js";

let shared: Remote<Engine> | undefined;
const waiting = new Set<(error: Error) => void>();

export function engine(): Remote<Engine> {
  return (shared ??= startEngine(() => {
    shared = undefined;
    for (const fail of waiting) fail(new PrivsdkError("privsdk's worker stopped or did not load; reload the page"));
  }));
}

/** Await a call to the worker. Comlink by itself would lose an error's class, and wait for a dead worker. */
export function answer<T>(call: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    waiting.add(reject);
    call.then(
      (result) => waiting.delete(reject) && resolve(result),
      (error: Error) =>
        waiting.delete(reject) && reject(error.name === "PrivsdkError" ? new PrivsdkError(error.message) : error),
    );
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
  // Copy just these samples: posting a view to the worker would copy the whole buffer behind it.
  const own = (samples: Float32Array) => (samples instanceof Float32Array ? samples.slice() : samples);
  return { push: (samples) => answer(stream.push(own(samples))), flush: () => answer(stream.flush()) };
}
