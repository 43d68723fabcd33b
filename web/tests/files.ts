import { readFileSync } from "node:fs";
import { join } from "node:path";

import type { Bytes } from "../src/core/bytes.js";

export function read(path: string): Bytes {
  return new Uint8Array(readFileSync(join(import.meta.dirname, "../..", path)));
}

export function readText(path: string): string {
  return new TextDecoder().decode(read(path));
}

export function readLines<T>(path: string): T[] {
  return readText(path)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line) as T);
}

export function bundled(model: string): (file: string) => Promise<Bytes> {
  return (file) => Promise.resolve(read(`sdk/privsdk/models/${model}/${file}`));
}

/** One of the arrays that parity.py wrote. */
export function floats(name: string): Float32Array {
  return new Float32Array(read(`web/build/parity/${name}`).buffer);
}

/** Park and Miller's generator. */
export function seeded(seed: number): () => number {
  return () => (seed = (seed * 16_807) % 2_147_483_647) / 2_147_483_647;
}
