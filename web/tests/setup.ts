/** The storage and the locks that a `Device` takes from a browser. */

import "fake-indexeddb/auto";

import { Turns } from "../src/engine/turns.js";

const locks = new Map<string, Turns>();

function request(name: string, step: () => Promise<unknown>): Promise<unknown> {
  if (!locks.has(name)) locks.set(name, new Turns());
  return locks.get(name)!.take(step);
}

Object.defineProperty(globalThis, "navigator", { value: { locks: { request } }, configurable: true });
