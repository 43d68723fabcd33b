import { describe, expect, test } from "vitest";

import { hashedSettings } from "../src/core/model.js";
import { joinFeatures } from "../src/core/results.js";
import { Convolver } from "../src/engine/convolver.js";
import { Resampler } from "../src/engine/resampler.js";
import { Baseline, Extractor, Measures, PrivsdkError, type TaskKind } from "../src/index.js";
import { bundled, floats, seeded } from "./files.js";

const extractor = await Extractor.load(bundled("paper-1"));
const measures = await Measures.load(bundled("measures-1"));
const hello = floats("hello");

function chunks(samples: Float32Array, seed: number): Float32Array[] {
  const random = seeded(seed);
  const parts = [];
  for (let at = 0; at < samples.length;) parts.push(samples.subarray(at, (at += Math.floor(30_000 * random() ** 4))));
  return parts;
}

async function expectRefusal(attempt: Promise<unknown>, words: string): Promise<void> {
  await expect(attempt).rejects.toThrow(PrivsdkError);
  await expect(attempt).rejects.toThrow(words);
}

test("the chunks never change the result, even if no push is awaited", async () => {
  const samples = floats("reading-44100").subarray(0, 15 * 44_100);
  const [vectors, measured] = [await extractor.stream(44_100), await measures.stream(44_100)];
  const parts = chunks(samples, 1).map((chunk) => vectors.push(chunk));
  chunks(samples, 2).forEach((chunk) => void measured.push(chunk));
  const [last, session] = await Promise.all([vectors.flush(), measured.flush()]);
  expect(last.meta.windows).toBeGreaterThan(20);
  expect(joinFeatures(await Promise.all(parts), last)).toEqual(await extractor.extract(samples, 44_100));
  expect(session).toEqual(await measures.measure(samples, 44_100));
});

test.each([8000, 22_050, 32_000, 44_100, 44_101, 48_000, 192_000])(
  "a tone at %i Hz keeps its phase and length",
  async (rate) => {
    const tone = (length: number) => new Float32Array(length).map((_, at) => Math.sin((2000 * Math.PI * at) / length));
    const resampler = new Resampler(rate, await Convolver.load());
    const output = [...chunks(tone(rate), rate).flatMap((chunk) => [...resampler.push(chunk)]), ...resampler.flush()];
    expect(output).toHaveLength(16_000);
    const errors = tone(16_000).map((value, at) => Math.abs(value - output[at]!));
    expect(Math.max(...errors.slice(300, -300))).toBeLessThan(1e-4);
  },
);

test("without the detector, every window is kept", async () => {
  const all = await Extractor.load(bundled("sealed-2"), { vad: "off" });
  expect((await all.extract(new Float32Array(16_000), 16_000)).starts).toEqual([0, 0.19, 0.38, 0.57, 0.76]);
});

test("bad samples are refused, and the stream goes on", async () => {
  const stream = await extractor.stream(16_000);
  await expectRefusal(stream.push(Float32Array.of(0, NaN)), "NaN");
  await expectRefusal(stream.push(Float32Array.of(3000)), "scale them");
  await expectRefusal(stream.push(Int16Array.of(1) as never), "Float32Array");
  expect(joinFeatures([await stream.push(hello)], await stream.flush())).toEqual(
    await extractor.extract(hello, 16_000),
  );
  await expectRefusal(stream.push(hello), "flushed");
  await expectRefusal(extractor.stream(44.1), "sample rate");
  await expectRefusal(measures.stream(16_000, { task: "song" as TaskKind }), "reading, speech, vowel");
});

test.each([
  [Extractor, "sealed-2", "head.onnx", "hash"],
  [Extractor, "sealed-2", "model.json", "not JSON"],
  [Measures, "measures-1", "frames.onnx", "hash"],
])("a damaged file is refused (%#)", async (kind, model, damaged, words) => {
  const folder = async (file: string) => (await bundled(model)(file)).slice(file === damaged ? 1 : 0);
  await expectRefusal(kind.load(folder), words);
});

test("a detector's settings are hashed as Python writes them", () => {
  expect(hashedSettings({ aggressiveness: 2, min_speech_share: 0.5 })).toBe("{}");
  expect(hashedSettings({ aggressiveness: 0, min_speech_share: 1, learned_threshold: 2.5e-5 })).toBe(
    '{"aggressiveness":0,"learned_threshold":2.5e-05,"min_speech_share":1.0}',
  );
});

describe("a baseline", async () => {
  const session = await measures.measure(hello, 16_000);
  const silent = await measures.measure(new Float32Array(32_000), 16_000);

  test("takes usable sessions until it is full", async () => {
    const baseline = new Baseline(measures, 3);
    await expectRefusal(baseline.compare(session), "0 of its 3");
    const taken = [silent, session, session, session, session].map((each) => baseline.add(each));
    expect(taken).toEqual([false, true, true, true, false]);
    expect(await baseline.compare(session)).toMatchObject({ unusual: false, conditionsChanged: false });
    await expectRefusal(baseline.compare(silent), "no signal");
    expect(() => baseline.add({ ...session, task: "vowel" })).toThrow("one for each");
    const { id } = baseline;
    baseline.reset();
    expect([baseline.filled, baseline.id === id]).toEqual([0, false]);
  });

  test("that is newer, damaged or of other measures is refused", () => {
    const baseline = new Baseline(measures);
    baseline.add(session);
    const saved = baseline.toJSON();
    const load = (fields: object) => () => Baseline.load(measures, JSON.stringify({ ...saved, ...fields }));
    expect(load({})().filled).toBe(1);
    expect(load({ format_version: 2 })).toThrow("upgrade");
    expect(load({ rows: [[1]] })).toThrow("do not fit");
    expect(load({ source: { ...saved.source, model_hash: "0" } })).toThrow("other measures");
    expect(() => new Baseline(measures, 2)).toThrow("3 to 100");
  });
});
