/** The study client against a server that misbehaves. browser/ runs it against the real one. */

import { IDBFactory } from "fake-indexeddb";
import { afterEach, beforeEach, expect, test, vi } from "vitest";

import { gateway } from "../example/gateway.js";
import { describeStudy, Device, isUnsealed, type Link, type Study, type Task } from "../src/index.js";
import { dueDay } from "../src/study/days.js";
import { type Enrolment, type StoredRecord, withDatabase } from "../src/study/store.js";
import { bundled, floats, readText } from "./files.js";

const TASK: Task = { name: "__proto__", kind: "reading", prompt: "Read", language: "en", every_days: 2, seconds: 30 };
const STUDY: Study = {
  format_version: 1,
  name: "Voice diary",
  contact: "",
  closed: false,
  baseline_sessions: 3,
  listening: false,
  tasks: [TASK],
};
const WITH_FORM: Study = { ...STUDY, record_versions: [3], consent: { version: "1", text: "We ask." } };
const card = JSON.parse(readText("sdk/privsdk/models/measures-1/measures.json")) as { hash: string; measures: [] };
const LINK: Link = {
  server: "https://study.example.org",
  study: "a".repeat(32),
  participant: "b".repeat(32),
  name: "Voice diary",
  model: "measures-1",
  hash: card.hash,
  level: "change",
  listen: 60,
  every: 600,
  consent: "1",
  token: "t".repeat(43),
};

type Sent = Record<string, unknown>;
type Reply = (records: Sent[]) => Response;
let stored: Sent[];
let agreements: Sent[];
let fetched: string[];
let replies: Reply[];
let study: Study;
let isOnline: boolean;
let lastState: string | null;
/** By token. */
let refusals: Record<string, () => Response>;

const refusal =
  (status: number, error: string, more = {}) =>
  () =>
    Response.json({ error, ...more }, { status });

beforeEach(() => {
  [stored, replies, study, isOnline, refusals] = [[], [], STUDY, true, {}];
  [agreements, fetched] = [[], []];
  vi.useFakeTimers({ toFake: ["Date"], now: new Date(2026, 2, 2, 0, 30) });
  vi.stubGlobal("indexedDB", new IDBFactory());
  vi.stubGlobal("fetch", async (address: string, { body, headers }: RequestInit) => {
    if (!isOnline) throw new TypeError("offline");
    const path = address.replace(LINK.server, "");
    fetched.push(path);
    const refuse = refusals[new Headers(headers).get("Authorization")!.replace("Bearer ", "")];
    if (refuse) return refuse();
    if (path === "/v1/study") return Response.json(study);
    if (path.startsWith("/join/models/")) return new Response(await bundled(path.split("/")[3]!)(path.split("/")[4]!));
    if (path.startsWith("/v1/model/")) return new Response(await bundled("sealed-5")(path.split("/")[3]!));
    if (path === "/v1/consent") agreements.push(JSON.parse(body as string) as Sent);
    if (path !== "/v1/records") return new Response(null, { status: 204 });
    const { records } = JSON.parse(body as string) as { records: Sent[] };
    lastState = new Headers(headers).get("Privsdk-State");
    const reply = replies.shift();
    if (reply) return reply(records);
    stored.push(...records);
    return Response.json({ stored: records.length, duplicates: 0 });
  });
});
afterEach(() => void vi.useRealTimers());

async function record(device: Device, samples = floats("hello")) {
  const stream = await device.record(TASK, 16_000);
  void stream.push(samples);
  return stream.flush();
}

async function withQueue(length: number): Promise<Device> {
  const device = await Device.join(LINK);
  for (let made = 0; made < length; made++) await device.miss({ ...TASK, name: `${made}` }, "microphone busy");
  return device;
}

async function states(device: Device): Promise<string[]> {
  return (await device.status()).entries.map(({ state }) => state).reverse();
}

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
    baseline: stored[0]!.baseline,
    task: TASK.name,
  };
  const change = expect.objectContaining({ length: card.measures.length }) as [];
  expect(stored).toEqual([
    { ...common, day: "2026-03-02", order: 0, reason: "no signal" },
    { ...common, day: "2026-03-02", order: 1, progress: { filled: 1, needed: 3 } },
    { ...common, day: "2026-03-03", order: 0, progress: { filled: 2, needed: 3 } },
    { ...common, day: "2026-03-04", order: 0, progress: { filled: 3, needed: 3 } },
    { ...common, day: "2026-03-04", order: 1, change, distance: 0, conditions_changed: false },
  ]);
  expect(JSON.stringify(stored[4]).length).toBeLessThan(1000);
  expect((await device.status()).of(TASK)).toMatchObject({ isDue: false, dueDay: "2026-03-06", filled: 3, needed: 3 });
});

test("a study of measures also gets the absolute values", async () => {
  const device = await Device.join({ ...LINK, level: "measures" });
  await record(device);
  await device.upload();
  expect(stored[0]!.measures).toHaveLength(card.measures.length);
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
  isOnline = false;
  const [device] = await Device.list();
  expect(await record(device!)).toBeNull();
  await expect(device!.upload()).rejects.toMatchObject({ reason: "unavailable" });
  isOnline = true;
  await device!.upload();
  expect(await states(device!)).toEqual(["sent"]);
});

test.each<[string, Reply, string]>([
  ["a Wi-Fi login page", () => new Response("<html>"), "unavailable"],
  ["a receipt for fewer", () => Response.json({ stored: 1, duplicates: 0 }), "unavailable"],
  ["a proxy's 502", () => new Response("<html>", { status: 502 }), "unavailable"],
  ["a proxy's 410", () => new Response("<html>", { status: 410 }), "refused"],
  ["a 422 that lists no record", refusal(422, "rejected_records", { rejected: [{ index: 9 }] }), "refused"],
  ["a revoked token", refusal(401, "invalid_token"), "revoked"],
  ["a closed study", refusal(403, "closed"), "closed"],
])("%s loses nothing", async (_, reply, reason) => {
  const device = await withQueue(2);
  replies = [reply];
  await expect(device.upload()).rejects.toMatchObject({ reason });
  expect(await states(device)).toEqual(["waiting", "waiting"]);
  await device.upload();
  expect(stored.map(({ order }) => order)).toEqual([0, 1]);
});

test("refused and oversized records are set aside, and the rest go", async () => {
  const device = await withQueue(4);
  const tooLarge = refusal(413, "too_large");
  replies = [refusal(422, "rejected_records", { rejected: [{ index: 2 }] }), tooLarge, tooLarge];
  await device.upload();
  expect(await states(device)).toEqual(["refused", "sent", "refused", "sent"]);
});

test("Retry-After is kept to, across reloads", async () => {
  await withQueue(1);
  replies = [() => new Response("", { status: 429, headers: { "Retry-After": "60" } })];
  const upload = async () => (await Device.list())[0]!.upload();
  await expect(upload()).rejects.toMatchObject({ retrySeconds: 60 });
  vi.advanceTimersByTime(59_000);
  await expect(upload()).rejects.toMatchObject({ retrySeconds: 1 });
  vi.advanceTimersByTime(1000);
  await upload();
  expect(stored).toHaveLength(1);
});

test("a long queue goes whole, and only the last hundred are remembered", async () => {
  const device = await withQueue(105);
  await device.miss(TASK, "no permission");
  await device.upload();
  expect([stored.length, (await states(device)).length, lastState]).toEqual([106, 100, "no permission"]);
});

test("a withdrawal deletes the voiceprint at once, and finishes when the server is back", async () => {
  const device = await Device.join(LINK);
  await record(device);
  isOnline = false;
  await expect(device.withdraw()).rejects.toMatchObject({ reason: "unavailable" });
  const status = await device.status();
  expect([status.isWithdrawing, status.entries, status.of(TASK).filled]).toEqual([true, [], 0]);
  await expect(record(device)).rejects.toMatchObject({ reason: "withdrawn" });
  isOnline = true;
  await expect(device.upload()).rejects.toMatchObject({ reason: "withdrawn" });
  expect([stored, await Device.list()]).toEqual([[], []]);
});

test("a withdrawal by the study deletes that participant's data, and no other's", async () => {
  const device = await withQueue(1);
  const other = await Device.join({ ...LINK, participant: "c".repeat(32) });
  await other.miss(TASK, "microphone busy");
  replies = [refusal(410, "withdrawn")];
  await expect(device.upload()).rejects.toMatchObject({ reason: "withdrawn" });
  expect((await Device.list()).map(({ participant }) => participant)).toEqual([other.participant]);
  expect(await withDatabase((database) => database.count("records"))).toBe(1);
});

test("a new link keeps the baseline, and cannot change the level", async () => {
  await record(await Device.join(LINK));
  study = { ...STUDY, baseline_sessions: 9 };
  const status = await (await Device.join({ ...LINK, token: "u".repeat(43) })).status();
  expect([status.link.token[0], status.of(TASK).filled, status.of(TASK).needed]).toEqual(["u", 1, 3]);
  await expect(Device.join({ ...LINK, level: "measures" })).rejects.toThrow("contradicts");
});

const NEWER: Link = { ...LINK, token: "n".repeat(43) };
const OLDER: Link = { ...LINK, token: "o".repeat(43) };
const replaced = refusal(401, "invalid_token", { replaced: true });

test("a new link that is opened with no signal is kept, and an old bookmark does not displace it", async () => {
  const device = await withQueue(1);
  refusals = { [LINK.token]: replaced, [OLDER.token]: replaced };
  await expect(device.upload()).rejects.toMatchObject({ reason: "replaced" });
  isOnline = false;
  for (const link of [NEWER, OLDER]) expect(await device.renew(link)).toBe("waiting");
  expect(await device.renew(LINK)).toBe("current");
  expect((await device.status()).newLink).toMatchObject({ needsConsent: false });
  isOnline = true;
  await (await Device.list())[0]!.upload();
  expect(await device.status()).toMatchObject({ link: NEWER, newLink: undefined, entries: [{ state: "sent" }] });
  expect(await device.renew(LINK)).toBe("outdated");
  expect(await device.status()).toMatchObject({ link: NEWER, newLink: undefined });
});

test("a link for a new consent form sends nothing until it is agreed to", async () => {
  const device = await withQueue(1);
  const link = { ...NEWER, consent: "2" };
  refusals = { [LINK.token]: replaced };
  expect(await device.renew(link)).toBe("needs consent");
  await expect(device.upload()).rejects.toMatchObject({ reason: "replaced" });
  expect([stored, (await device.status()).newLink]).toEqual([[], { link, needsConsent: true }]);
  await (await Device.join(link)).upload();
  expect([stored.length, (await device.status()).newLink]).toEqual([1, undefined]);
});

test("another link of someone who has withdrawn clears them, unless it names another server", async () => {
  const device = await withQueue(1);
  refusals = { [NEWER.token]: refusal(410, "withdrawn") };
  await expect(device.renew({ ...NEWER, server: `${LINK.server}/other` })).rejects.toThrow("contradicts");
  expect(await states(device)).toEqual(["waiting"]);
  await expect(device.renew(NEWER)).rejects.toMatchObject({ reason: "withdrawn" });
  expect(await Device.list()).toEqual([]);
});

test("a task that midnight interrupts counts for the day on which it began, also the last", async () => {
  study = { ...STUDY, last_day: "2026-03-02" };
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

test("a model that is not sealed is known from the link, or for an older link from the study", async () => {
  expect([isUnsealed(LINK, STUDY), isUnsealed({ ...LINK, unsealed: "1" }, STUDY)]).toEqual([false, true]);
  study = { ...STUDY, unsealed: true };
  expect(isUnsealed(LINK, await describeStudy(LINK))).toBe(true);
});

test("noise, another model and a closed study are refused", async () => {
  await expect(Device.join({ ...LINK, epsilon: 1 })).rejects.toMatchObject({ reason: "needs ledger" });
  const other = await Device.join({ ...LINK, participant: "c".repeat(32), hash: "0".repeat(64) });
  await expect(other.prepare()).rejects.toThrow("not the link's");
  expect(await withDatabase((database) => database.count("files"))).toBe(0);
  const device = await Device.join(LINK);
  study = { ...STUDY, closed: true };
  await device.upload();
  await expect(record(device)).rejects.toMatchObject({ reason: "closed" });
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

async function restore(version: number): Promise<Device> {
  const dump = JSON.parse(readText(`web/tests/fixtures/version-${version}/indexeddb.json`)) as {
    enrolments: Enrolment[];
    records: StoredRecord[];
  };
  const opening = indexedDB.open("privsdk", version);
  opening.onupgradeneeded = ({ target }) => {
    const old = (target as IDBOpenDBRequest).result;
    old.createObjectStore("files");
    old.createObjectStore("enrolments", { keyPath: "link.participant" }).add(dump.enrolments[0]);
    const records = old.createObjectStore("records", { autoIncrement: true });
    records.createIndex("participant", "participant");
    dump.records.forEach((each) => records.add(each));
  };
  await new Promise((resolve) => (opening.onsuccess = resolve));
  opening.result.close();
  return (await Device.list())[0]!;
}

test("what version 1 stored opens whole", async () => {
  const device = await restore(1);
  expect((await device.status()).of(TASK)).toMatchObject({ isDue: false, dueDay: "2026-03-04", filled: 2, needed: 3 });
  await device.upload();
  expect(stored).toMatchObject([{ order: 1, progress: { filled: 2, needed: 3 } }]);
  expect(await states(device)).toEqual(["sent", "sent"]);
  expect((await withDatabase((database) => database.getAll("enrolments")))[0]!.tasks[0]!.baselineDays).toEqual([
    "2026-03-02",
  ]);
});

test("what version 2 stored opens whole", async () => {
  const device = await restore(2);
  expect((await device.status()).newLink).toEqual({ link: NEWER, needsConsent: false });
  await device.miss(TASK, "paused");
  await record(device);
  await device.upload();
  expect(stored).toMatchObject([{ progress: { filled: 1 } }, { reason: "paused" }, { progress: { filled: 1 } }]);
});

test("what version 3 stored opens whole", async () => {
  study = WITH_FORM;
  const device = await restore(3);
  expect((await device.status()).consent).toMatchObject({ version: "1", text: "We ask." });
  await device.upload();
  expect(agreements).toEqual([{ version: "1", with_text: true, agreed_at: "2026-03-01T11:30:00Z" }]);
  expect(stored).toMatchObject([{ format_version: 3 }, { redo: true, progress: { filled: 1 } }]);
});

test("the study learns whether its form was shown, and the form outlasts a new one that is declined", async () => {
  study = WITH_FORM;
  await Device.join(LINK);
  const device = await Device.join(LINK, { shownForm: "We ask." });
  expect(agreements.map(({ with_text }) => with_text)).toEqual([false, true]);
  study = { ...STUDY, consent: { version: "2", text: "We ask more." } };
  refusals = { [LINK.token]: replaced };
  await Device.stop({ ...NEWER, consent: "2" });
  expect(await device.status()).toMatchObject({ stop: "told", consent: { version: "1", text: "We ask." } });
  expect(agreements).toHaveLength(2);
});

test("a new link with other endpoints is asked about, even under the same form", async () => {
  const device = await Device.join(LINK);
  expect(await device.renew({ ...NEWER, endpoints: `pitch:${TASK.name}` })).toBe("needs consent");
});

test("only the measures in use are fetched, and a move is made once it would work offline", async () => {
  const { hash } = JSON.parse(readText("sdk/privsdk/models/measures-2/measures.json")) as { hash: string };
  const device = await Device.join(LINK);
  await device.prepare();
  expect(fetched.filter((path) => path.includes("measures-2"))).toEqual([]);
  study = { ...STUDY, moves: [{ model: "measures-2", hash, tasks: [TASK] }] };
  await device.upload();
  isOnline = false;
  expect(await record((await Device.list())[0]!)).toBeNull();
  [isOnline, fetched] = [true, []];
  await device.upload();
  expect(stored).toMatchObject([{ model_id: "measures-2" }]);
  vi.stubGlobal("indexedDB", new IDBFactory());
  await (await Device.join(LINK)).prepare();
  expect(fetched.filter((path) => path.includes("measures-1"))).toEqual([]);
});

test("a study of vectors gets only the reason for a recording that is too noisy", async () => {
  const { id, hash } = JSON.parse(readText("sdk/privsdk/models/sealed-5/model.json")) as { id: string; hash: string };
  study = WITH_FORM;
  const device = await Device.join({ ...LINK, model: id, hash, level: "ordered" });
  expect(await record(device, floats("noisy"))).toBe("too noisy");
  await device.upload();
  expect(stored).toMatchObject([{ format_version: 3, reason: "too noisy", speech_seconds: 0 }]);
  expect(stored[0]).not.toHaveProperty("vectors");
});

test("every request goes through the app's transport, and the manual's gateway renews its token", async () => {
  const server = fetch;
  const seen: (string | null)[] = [];
  vi.stubGlobal("fetch", (address: string, request: RequestInit) => {
    seen.push(new Headers(request.headers).get("App-Token"));
    return seen.at(-1) === "fresh" ? server(address, request) : new Response("Sign in", { status: 401 });
  });
  const options = { transport: gateway(LINK.server, async (renew) => (renew ? "fresh" : "stale")) };
  await record(await Device.join(LINK, options));
  const [device] = await Device.list(options);
  expect(await device!.renew({ ...LINK, token: "u".repeat(43) })).toBe("renewed");
  await device!.upload();
  expect(stored).toHaveLength(1);
  await Device.withdraw(LINK, options);
  await Device.withdraw(LINK, options);
  expect(new Set(seen)).toEqual(new Set(["stale", "fresh"]));

  await expect(describeStudy({ ...LINK, server: "https://other.example.org" }, options)).rejects.toThrow("401");
  expect(seen.at(-1)).toBeNull();
});
