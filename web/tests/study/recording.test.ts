/** What a device makes of a recording, and when a task is due. */

import { IDBFactory } from "fake-indexeddb";
import { expect, test, vi } from "vitest";

import { Device } from "../../src/index.js";
import { dueDay } from "../../src/study/days.js";
import { withDatabase } from "../../src/study/store.js";
import { floats, readText } from "../files.js";
import { card, LINK, record, server, states, STUDY, TASK, useFakeStudy, WITH_FORM } from "./fake-study.js";

useFakeStudy();

test("only progress leaves until the baseline is full, and then only the change", async () => {
  const device = await Device.join(LINK);
  expect(await record(device, new Float32Array(32_000))).toBe("no signal");
  expect((await device.status()).of(TASK)).toMatchObject({ isDue: true, filled: 0, needed: 3 });
  for (const day of [2, 3, 4]) {
    vi.setSystemTime(new Date(2026, 2, day, 0, 30));
    // The last as from two tabs at once.
    await Promise.all([device, ...(day === 4 ? await Device.list() : [])].map((each) => record(each)));
  }
  await device.upload();
  const common = {
    format_version: 2,
    id: expect.any(String) as string,
    model_id: "measures-1",
    model_hash: card.hash,
    level: "change",
    baseline: server.stored[0]!.baseline,
    task: TASK.name,
  };
  const change = expect.objectContaining({ length: card.measures.length }) as [];
  expect(server.stored).toEqual([
    { ...common, day: "2026-03-02", order: 0, reason: "no signal" },
    { ...common, day: "2026-03-02", order: 1, progress: { filled: 1, needed: 3 } },
    { ...common, day: "2026-03-03", order: 0, progress: { filled: 2, needed: 3 } },
    { ...common, day: "2026-03-04", order: 0, progress: { filled: 3, needed: 3 } },
    { ...common, day: "2026-03-04", order: 1, change, distance: 0, conditions_changed: false },
  ]);
  expect(JSON.stringify(server.stored[4]).length).toBeLessThan(1000);
  expect((await device.status()).of(TASK)).toMatchObject({ isDue: false, dueDay: "2026-03-06", filled: 3, needed: 3 });
});

test("a study of measures also gets the absolute values", async () => {
  const device = await Device.join({ ...LINK, level: "measures" });
  await record(device);
  await device.upload();
  expect(server.stored[0]!.measures).toHaveLength(card.measures.length);
  expect((await device.status()).entries[0]!.content).toBe("measures");
});

test("a recording that is dropped, or has a hole, leaves no trace, and a second flush no twin", async () => {
  const device = await Device.join(LINK);
  await (await device.record(TASK, 16_000)).push(floats("hello"));
  const holed = await device.record(TASK, 16_000);
  for (const samples of [floats("hello"), Float32Array.of(NaN)]) void holed.push(samples);
  await expect(holed.flush()).rejects.toThrow("NaN");
  expect(await states(device)).toEqual([]);
  const whole = await device.record(TASK, 16_000);
  await Promise.all([whole.push(floats("hello")), whole.flush(), whole.flush()]);
  expect(await states(device)).toEqual(["waiting"]);
});

test("it records offline once it has been prepared", async () => {
  await (await Device.join(LINK)).prepare();
  server.isOnline = false;
  const [device] = await Device.list();
  expect(await record(device!)).toBeNull();
  await expect(device!.upload()).rejects.toMatchObject({ reason: "unavailable" });
  server.isOnline = true;
  await device!.upload();
  expect(await states(device!)).toEqual(["sent"]);
});

test("a task that midnight interrupts counts for the day on which it began, also the last", async () => {
  server.study = { ...STUDY, last_day: "2026-03-02" };
  const device = await Device.join(LINK);
  const stream = await device.record(TASK, 16_000);
  await stream.push(floats("hello"));
  vi.setSystemTime(new Date(2026, 2, 3));
  await stream.flush();
  expect(await device.status()).toMatchObject({ isFinished: true, entries: [{ day: "2026-03-02" }] });
});

test("a record that would take the queue past 50 MB is refused, and leaves no trace", async () => {
  const device = await Device.join(LINK);
  const large = { participant: LINK.participant, day: "", task: "", json: "x".repeat(49_999_900) };
  await withDatabase((database) => database.add("records", { ...large, content: "vectors", state: "waiting" }));
  await expect(record(device)).rejects.toMatchObject({ reason: "queue full" });
  expect((await device.status()).of(TASK)).toMatchObject({ isDue: true, filled: 0 });
});

test.each([
  [undefined, "2026-03-02"],
  ["2026-02-27", "2026-03-02"],
  ["2026-02-28", "2026-03-03"],
  ["2026-03-03", "2026-03-06"],
  ["2031-01-01", "2026-03-02"],
])("a task of every third day, last done on %s, is due on %s", (lastDay, due) => {
  expect(dueDay(lastDay, 3, "2026-03-02")).toBe(due);
});

test("only the measures in use are fetched, and a move is made once it would work offline", async () => {
  const { hash } = JSON.parse(readText("sdk/privsdk/models/measures-2/measures.json")) as { hash: string };
  const device = await Device.join(LINK);
  await device.prepare();
  expect(server.fetched.filter((path) => path.includes("measures-2"))).toEqual([]);
  server.study = { ...STUDY, moves: [{ model: "measures-2", hash, tasks: [TASK] }] };
  await device.upload();
  server.isOnline = false;
  expect(await record((await Device.list())[0]!)).toBeNull();
  [server.isOnline, server.fetched] = [true, []];
  await device.upload();
  expect(server.stored).toMatchObject([{ model_id: "measures-2" }]);
  vi.stubGlobal("indexedDB", new IDBFactory());
  await (await Device.join(LINK)).prepare();
  expect(server.fetched.filter((path) => path.includes("measures-1"))).toEqual([]);
});

test("a study of vectors gets only the reason for a recording that is too noisy", async () => {
  const { id, hash } = JSON.parse(readText("sdk/privsdk/models/sealed-5/model.json")) as { id: string; hash: string };
  server.study = WITH_FORM;
  const device = await Device.join({ ...LINK, model: id, hash, level: "ordered" });
  expect(await record(device, floats("noisy"))).toBe("too noisy");
  await device.upload();
  expect(server.stored).toMatchObject([{ format_version: 3, reason: "too noisy", speech_seconds: 0 }]);
  expect(server.stored[0]).not.toHaveProperty("vectors");
});
