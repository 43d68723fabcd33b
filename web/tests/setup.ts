/** What Node lacks of a browser. The worker runs on this thread, behind a real message channel. */

import "fake-indexeddb/auto";

import { expose } from "comlink";

import { engine } from "../src/engine/engine.js";
import { Turns } from "../src/engine/turns.js";

const locks = new Map<string, Turns>();

function request(name: string, step: () => Promise<unknown>): Promise<unknown> {
  if (!locks.has(name)) locks.set(name, new Turns());
  return locks.get(name)!.take(step);
}

function Worker(): MessagePort {
  const { port1, port2 } = new MessageChannel();
  expose(engine, port1);
  return port2;
}

Object.defineProperty(globalThis, "navigator", { value: { locks: { request } }, configurable: true });
Object.assign(globalThis, { Worker });
