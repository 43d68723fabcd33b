/** Runs the scenarios that tests/conformance/README.md describes. */

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

import { IDBFactory } from "fake-indexeddb";
import { afterEach, expect, test, vi } from "vitest";

import { Device, type Link, Measures, parseLink, type Session, type Task } from "../src/index.js";
import type { Missed } from "../src/study/recorder.js";
import { bundled, readText } from "./files.js";

type Fields = Record<string, unknown>;

interface Step {
  on?: string;
  edit?: Fields;
  answers?: Record<string, string>;
  join?: Record<string, string>;
  withdraw?: Record<string, string>;
  stop?: object;
  session?: string;
  redo?: boolean;
  made_with?: string;
  miss?: string;
  upload?: object;
  pitch?: number;
  reason?: string;
  refused?: string;
  expect?: Fields;
}

const FOLDER = "tests/conformance";
const GIVEN = JSON.parse(readText(`${FOLDER}/given/defaults.json`)) as {
  link: Record<string, string>;
  description: Fields;
  tasks: Record<string, Task>;
  answers: Record<string, { status: number; body: object }>;
  session: Session & { seconds_speech: number };
};
const SCENARIOS = readdirSync(join(import.meta.dirname, "../..", FOLDER))
  .filter((file) => file.endsWith(".json"))
  .flatMap((file) => JSON.parse(readText(`${FOLDER}/${file}`)) as { name: string; needs?: string[]; steps: Step[] }[])
  .filter(({ needs = [] }) => needs.every((need) => need === "microphone"));

function cardOf(model: string): { hash: string } | undefined {
  const path = `sdk/privsdk/models/${model}/measures.json`;
  return existsSync(join(import.meta.dirname, "../..", path))
    ? (JSON.parse(readText(path)) as { hash: string })
    : undefined;
}

class Server {
  description = { ...GIVEN.description };
  answers: Record<string, string> = {};
  sent: Fields[] = [];
  told: string[] = [];
  tokens = new Set<string>();
  takesCached = false;

  readonly fetch = async (address: string, { method, body, headers, cache }: RequestInit): Promise<Response> => {
    const [, first, route, model, file] = new URL(address).pathname.split("/");
    if (first === "join") return cardOf(model!) ? new Response(await bundled(model!)(file!)) : Response.error();
    this.takesCached ||= cache !== "no-store";
    const token = new Headers(headers).get("Authorization")!.slice(-1);
    if (method === "POST" && route !== "consent") this.tokens.add(token);
    const records = route === "records" ? (JSON.parse(body as string) as { records: Fields[] }).records : [];
    const kind = route !== "records" ? route! : records.length ? `records ${records.length}` : "heartbeat";
    const scripted = GIVEN.answers[this.answers.all ?? this.answers[`token ${token}`] ?? this.answers[kind] ?? ""];
    if (scripted) return Response.json(scripted.body, { status: scripted.status });
    if (route === "consent" || route === "stop") this.told.push(route);
    if (route !== "study" && route !== "records") return new Response(null, { status: 204 });
    this.sent.push(...records);
    if (route === "records") return Response.json({ stored: records.length, duplicates: 0 });
    const withTasks = (fields: Fields) => ({
      ...fields,
      tasks: (fields.tasks as string[]).map((key) => GIVEN.tasks[key]),
    });
    const moves = (this.description.moves as { model: string }[] | undefined)?.map((move) =>
      withTasks({ hash: cardOf(move.model)?.hash, ...move }),
    );
    return Response.json({ ...withTasks(this.description), moves });
  };
}

function linkWith(changes: Record<string, string>): Link {
  const fields = { ...GIVEN.link, ...changes };
  const { hash } = cardOf(fields.model!)!;
  const query = new URLSearchParams({ ...fields, v: "2", hash, token: fields.token!.repeat(43) });
  return parseLink(`http://127.0.0.1/join#${query}`);
}

function sessionOf({ pitch = 100, reason, session, made_with: madeWith }: Step, current: string): Session {
  const { values, seconds_speech: secondsSpeech } = GIVEN.session;
  const made = { task: GIVEN.tasks[session!]!.kind, measuresId: madeWith ?? current };
  const unusable = (reason ?? null) as Session["reason"];
  return { ...GIVEN.session, values: { ...values, pitch }, reason: unusable, secondsSpeech, ...made };
}

async function act(step: Step): Promise<void> {
  const [device] = await Device.list();
  if (step.join) await Device.join(linkWith(step.join));
  if (step.withdraw?.token) await Device.withdraw(linkWith(step.withdraw));
  else if (step.withdraw) await device!.withdraw();
  if (step.stop) await device!.stop();
  if (step.session) {
    const session = sessionOf(step, (await device!.status()).study.measures!.model);
    const stream = { push: () => Promise.resolve(), flush: () => Promise.resolve(session) };
    vi.spyOn(Measures.prototype, "stream").mockResolvedValue(stream);
    await (await device!.record(GIVEN.tasks[step.session]!, 16_000, { redo: Boolean(step.redo) })).flush();
  }
  if (step.miss) await device!.miss(GIVEN.tasks[step.miss]!, step.reason as Missed);
  if (step.upload) await device!.upload();
}

async function observe({ sent, told, tokens }: Server, baselines: unknown[]): Promise<Fields> {
  const status = await (await Device.list())[0]?.status();
  for (const { baseline } of sent) if (!baselines.includes(baseline)) baselines.push(baseline);
  return {
    due: status?.study.tasks.filter((task) => status.of(task).isDue).map(({ name }) => name),
    queued: status?.entries.filter(({ state }) => state === "waiting").length,
    enrolled: Boolean(status),
    stopped: Boolean(status?.stop),
    filled: Object.fromEntries(status?.study.tasks.map((task) => [task.name, status.of(task).filled]) ?? []),
    told,
    sent: sent.map((record) => ({ ...record, baseline: String.fromCharCode(65 + baselines.indexOf(record.baseline)) })),
    tokens: [...tokens].sort(),
  };
}

/** What `found` has under the names in `expected`. */
function named(found: unknown, expected: unknown): unknown {
  if (!found || !expected || typeof found !== "object" || typeof expected !== "object") return found ?? null;
  if (Array.isArray(found)) return found.map((part, at) => named(part, (expected as unknown[])[at]));
  return Object.fromEntries(
    Object.entries(expected).map(([name, part]) => [name, named((found as Fields)[name], part)]),
  );
}

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

test.each(SCENARIOS)("$name", async ({ steps }) => {
  const server = new Server();
  const baselines: unknown[] = [];
  vi.useFakeTimers({ toFake: ["Date"], now: new Date("2026-03-02T09:00") });
  vi.stubGlobal("indexedDB", new IDBFactory());
  vi.stubGlobal("fetch", server.fetch);
  for (const step of steps) {
    const where = JSON.stringify(step);
    if (step.on) vi.setSystemTime(new Date(step.on.includes("T") ? step.on : `${step.on}T09:00`));
    Object.assign(server.description, step.edit);
    Object.assign(server, { answers: step.answers ?? server.answers, sent: [], told: [], tokens: new Set() });
    if (step.refused === undefined) await act(step);
    else expect(await act(step).catch(String), where).toContain(step.refused);
    expect(named(await observe(server, baselines), step.expect ?? {}), where).toEqual(step.expect ?? {});
  }
  expect(server.takesCached).toBe(false);
});
