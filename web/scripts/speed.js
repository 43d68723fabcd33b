/**
 * Times the compiled library for the benchmark of speed. It answers each line `FEATURE RATE CHUNK PATH` with the CPU
 * seconds, and how many vectors or measures came out. The file is little-endian float32, and a chunk of 0 is all of it.
 */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";

import { Extractor, Measures } from "../dist/index.js";

const models = join(import.meta.dirname, "../../sdk/privsdk/models");
let newest = 1;
while (existsSync(join(models, `measures-${newest + 1}`))) newest++;
const names = JSON.parse(readFileSync(join(models, "names.json"), "utf8"));
const extractor = await Extractor.load(join(models, names.default));
const measures = await Measures.load(join(models, `measures-${newest}`));

async function extract(chunks, rate) {
  const stream = await extractor.stream(rate);
  for (const chunk of chunks) await stream.push(chunk);
  return (await stream.flush()).meta.windows;
}

async function measure(chunks, rate, task) {
  const stream = await measures.stream(rate, { task });
  for (const chunk of chunks) await stream.push(chunk);
  return Object.values((await stream.flush()).values).filter((value) => value !== null).length;
}

function seconds() {
  const { user, system } = process.threadCpuUsage?.() ?? process.cpuUsage();
  return (user + system) / 1e6;
}

const features = {
  vectors: extract,
  measures: (chunks, rate) => measure(chunks, rate, "speech"),
  vowel: (chunks, rate) => measure(chunks, rate, "vowel"),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [feature, rate, chunk, ...path] = line.split(" ");
  const samples = new Float32Array(new Uint8Array(readFileSync(path.join(" "))).buffer);
  const size = Number(chunk) || samples.length;
  const length = Math.ceil(samples.length / size);
  const chunks = Array.from({ length }, (_, at) => samples.subarray(at * size, (at + 1) * size));
  const began = seconds();
  const count = await features[feature]?.(chunks, Number(rate));
  process.stdout.write(count === undefined ? "- 0\n" : `${seconds() - began} ${count}\n`);
}
