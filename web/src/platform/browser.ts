/** What differs between a browser and Node. The `imports` of package.json choose this file or node.ts. */

import { type Remote, wrap } from "comlink";

import type { Engine } from "../engine/engine.js";

export function startEngine(onStop: () => void): Remote<Engine> {
  const worker = new Worker(new URL("../engine/worker.js", import.meta.url), { type: "module" });
  worker.addEventListener("error", () => {
    worker.terminate();
    onStop();
  });
  return wrap<Engine>(worker);
}

export function openFile(address: string): Promise<Response> {
  return fetch(address);
}
