/** A study whose server is a function in place of `fetch`. browser/ runs the device against the real one. */

import { IDBFactory } from "fake-indexeddb";
import { afterEach, beforeEach, vi } from "vitest";

import { Device, type Link, type Study, type Task } from "../../src/index.js";
import { bundled, floats, readText } from "../files.js";

export const TASK: Task = {
  name: "__proto__",
  kind: "reading",
  prompt: "Read",
  language: "en",
  every_days: 2,
  seconds: 30,
};
export const STUDY: Study = {
  format_version: 1,
  name: "Voice diary",
  contact: "",
  closed: false,
  baseline_sessions: 3,
  listening: false,
  tasks: [TASK],
};
export const WITH_FORM: Study = { ...STUDY, record_versions: [3], consent: { version: "1", text: "We ask." } };
export const card = JSON.parse(readText("sdk/privsdk/models/measures-1/measures.json")) as {
  hash: string;
  measures: [];
};
export const LINK: Link = {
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
export const NEWER: Link = { ...LINK, token: "n".repeat(43) };
export const OLDER: Link = { ...LINK, token: "o".repeat(43) };

type Sent = Record<string, unknown>;
export type Reply = (records: Sent[]) => Response;

const fresh = () => ({
  study: STUDY,
  isOnline: true,
  /** The answers to the next uploads. After them, records are stored. */
  replies: [] as Reply[],
  /** By token. */
  refusals: {} as Record<string, () => Response>,
  stored: [] as Sent[],
  agreements: [] as Sent[],
  fetched: [] as string[],
  lastState: null as string | null,
});

export const server = fresh();

export const refusal =
  (status: number, error: string, more = {}) =>
  () =>
    Response.json({ error, ...more }, { status });
export const replaced = refusal(401, "invalid_token", { replaced: true });

async function answer(address: string, { body, headers }: RequestInit): Promise<Response> {
  if (!server.isOnline) throw new TypeError("offline");
  const path = address.replace(LINK.server, "");
  server.fetched.push(path);
  const refuse = server.refusals[new Headers(headers).get("Authorization")!.replace("Bearer ", "")];
  if (refuse) return refuse();
  if (path === "/v1/study") return Response.json(server.study);
  if (path.startsWith("/join/models/")) return new Response(await bundled(path.split("/")[3]!)(path.split("/")[4]!));
  if (path.startsWith("/v1/model/")) return new Response(await bundled("sealed-5")(path.split("/")[3]!));
  if (path === "/v1/consent") server.agreements.push(JSON.parse(body as string) as Sent);
  if (path !== "/v1/records") return new Response(null, { status: 204 });
  const { records } = JSON.parse(body as string) as { records: Sent[] };
  server.lastState = new Headers(headers).get("Privsdk-State");
  const reply = server.replies.shift();
  if (reply) return reply(records);
  server.stored.push(...records);
  return Response.json({ stored: records.length, duplicates: 0 });
}

/** Give each test of the calling file a new server, an empty browser and the same clock. */
export function useFakeStudy(): void {
  beforeEach(() => {
    Object.assign(server, fresh());
    vi.useFakeTimers({ toFake: ["Date"], now: new Date(2026, 2, 2, 0, 30) });
    vi.stubGlobal("indexedDB", new IDBFactory());
    vi.stubGlobal("fetch", answer);
  });
  afterEach(() => void vi.useRealTimers());
}

export async function record(device: Device, samples = floats("hello")) {
  const stream = await device.record(TASK, 16_000);
  void stream.push(samples);
  return stream.flush();
}

export async function withQueue(length: number): Promise<Device> {
  const device = await Device.join(LINK);
  for (let made = 0; made < length; made++) await device.miss({ ...TASK, name: `${made}` }, "microphone busy");
  return device;
}

export async function states(device: Device): Promise<string[]> {
  return (await device.status()).entries.map(({ state }) => state).reverse();
}
