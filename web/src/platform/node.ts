/** In Node the arithmetic runs on the calling thread, and an address may also be a path. */

import { readFile } from "node:fs/promises";

import type { Remote } from "comlink";

import { engine, type Engine } from "../engine/engine.js";

export function startEngine(): Remote<Engine> {
  // Every method of the engine and of its streams gives a promise, as a call to a worker does.
  return engine as unknown as Remote<Engine>;
}

export async function openFile(address: string): Promise<Response> {
  if (/^https?:/i.test(address)) return fetch(address);
  return new Response(new Uint8Array(await readFile(address.startsWith("file:") ? new URL(address) : address)));
}
