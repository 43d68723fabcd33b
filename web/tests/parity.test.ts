/** The library against Python, on the recordings of parity.py. */

import { afterAll, describe, expect, test } from "vitest";

import { DIMENSIONS, readModel } from "../src/core/model.js";
import { Baseline, Extractor, Measures, type TaskKind } from "../src/index.js";
import { LouderChannel } from "../src/microphone/louder-channel.js";
import { type VectorLevel, VectorRecords } from "../src/study/vector-records.js";
import { bundled, floats, readText } from "./files.js";

type Values = Record<string, number | null>;
interface Vectors {
  model: string;
  vectors: string;
  starts: number[];
}
interface Outcome {
  reason: string | null;
  warnings: string[];
  seconds_heard: number;
  seconds_speech: number;
}

const python = JSON.parse(readText("web/build/parity/results.json")) as {
  extractions: (Vectors & { audio: string; rate: number; meta: Outcome })[];
  sessions: {
    audio: string;
    rate: number;
    session: Outcome & { task: TaskKind; values: Values; conditions: Values; absent: object; measures_id: string };
  }[];
  comparisons: { id: string; audio: string[]; values: Values; vector: number[]; distance: number; unusual: boolean }[];
  records: (Vectors & { level: VectorLevel; records: object[] })[];
  block_frames: number;
};

const largest: Record<string, number> = {};
afterAll(() => console.log("Largest differences from Python:", largest));

function expectWithin(limit: number, what: string, differences: number[]): void {
  const worst = differences.reduce((most, each) => Math.max(most, Math.abs(each)), 0);
  largest[what] = Math.max(largest[what] ?? 0, Number(worst.toPrecision(2)));
  expect(worst, what).toBeLessThanOrEqual(limit);
}

/** Relative to the value, or to 1 if it is smaller. */
function expectValues(limit: number, what: string, own: Values, theirs: Values): void {
  const present = (values: Values) => Object.keys(values).filter((name) => values[name] !== null);
  expect(present(own)).toEqual(present(theirs));
  const differences = present(own).map((name) => (own[name]! - theirs[name]!) / Math.max(1, Math.abs(theirs[name]!)));
  expectWithin(limit, what, differences);
}

function rows(name: string): Float32Array[] {
  const all = floats(name);
  return Array.from({ length: all.length / DIMENSIONS }, (_, row) =>
    all.slice(row * DIMENSIONS, (row + 1) * DIMENSIONS),
  );
}

test.each(python.extractions)("$model extracts $audio", async ({ audio, rate, model, vectors, starts, meta }) => {
  const features = await (await Extractor.load(bundled(model))).extract(floats(audio), rate);
  expect(features.starts).toEqual(starts);
  const { reason, warnings, seconds_heard: secondsHeard, seconds_speech: secondsSpeech } = meta;
  expect(features.meta).toMatchObject({ reason, warnings, secondsHeard, secondsSpeech });
  const errors = rows(vectors).map(
    (theirs, row) =>
      Math.hypot(...theirs.map((value, at) => value - features.vectors[row]![at]!)) / Math.hypot(...theirs),
  );
  // Python resamples with soxr, which the library's filter only approaches.
  expectWithin(rate === 16_000 ? 1e-4 : 1e-2, `${model} at ${rate}`, errors);
});

test.each(python.sessions)("$session.measures_id measures $audio", async ({ audio, rate, session: theirs }) => {
  const measures = await Measures.load(bundled(theirs.measures_id));
  const own = await measures.measure(floats(audio), rate, { task: theirs.task, prompted: audio !== "unprompted" });
  const { reason, absent, warnings, seconds_heard: secondsHeard } = theirs;
  expect(own).toMatchObject({ reason, warnings, secondsHeard });
  expect(own.absent).toEqual(absent);
  expectValues(5e-3, `measures at ${rate}`, own.values, theirs.values);
  expectValues(5e-3, `conditions at ${rate}`, own.conditions, theirs.conditions);
});

test("Python's results hold speech, and every reason for none", () => {
  const reasons = new Set([null, "no signal", "no speech", "too short"]);
  expect(new Set(python.extractions.map(({ meta }) => meta.reason))).toEqual(reasons);
  const usable = python.sessions.filter(({ session }) => !session.reason).map(({ session }) => session.task);
  expect(new Set(usable)).toEqual(new Set(["reading", "speech", "vowel", "syllables"]));
  expect(python.sessions.map(({ session }) => session.reason)).toContain("wrong task");
  expect(python.records.some(({ records }) => records.length > 1)).toBe(true);
});

test("of two microphones, the same one is followed in every block", () => {
  const [left, right, followed] = [floats("left"), floats("right"), floats("followed")];
  const louder = new LouderChannel();
  for (let at = 0; at < followed.length; at += python.block_frames) {
    const block = (samples: Float32Array) => samples.slice(at, at + python.block_frames);
    expect(louder.choose([block(left), block(right)])).toEqual(block(followed));
  }
});

describe.each(python.comparisons)("a change in $id", async ({ id, audio, values, vector, distance, unusual }) => {
  const measures = await Measures.load(bundled(id));
  const sessions = await Promise.all(audio.map((name) => measures.measure(floats(name), 16_000)));
  const own = new Baseline(measures, 3);
  sessions.forEach((session) => own.add(session));
  const saved = readText(`web/build/parity/baseline.${id}.json`);

  test.each([
    ["made here", own],
    ["saved by Python", Baseline.load(measures, saved)],
  ])("from a baseline %s", async (_, baseline) => {
    const change = await baseline.compare(sessions[3]!);
    expectValues(5e-3, "change", change.values, values);
    expectWithin(
      0.02,
      "change vector",
      vector.map((value, at) => value - change.vector[at]!),
    );
    expectWithin(5e-3, "distance", [change.distance / distance - 1]);
    expect(change.unusual).toBe(unusual);
  });

  test("is saved in Python's format", () => {
    expect(Baseline.load(measures, saved).toJSON()).toEqual(JSON.parse(saved));
  });
});

test.each(python.records)("$level records of $model", async ({ model, level, vectors, starts, records }) => {
  const { card } = await readModel(bundled(model));
  const maker = new VectorRecords(card, level, "t", new Date(20_000.7 * 86_400_000), () => 0.4);
  const id = expect.stringMatching(/^[0-9a-f]{32}$/) as string;
  expect(maker.of({ vectors: rows(vectors), starts })).toEqual(records.map((record) => ({ ...record, id })));
});
