/** The client of docs/reference/protocol.md. */

import * as z from "zod/mini";

import { baselineLength } from "../baseline.js";
import type { Bytes } from "../core/bytes.js";
import { localDay } from "./days.js";
import { StudyError } from "./errors.js";
import { followsChange, type Link } from "./link.js";

const DESCRIPTION_SECONDS = 20;
const TRANSFER_SECONDS = 180;
const LONGEST_RETRY_SECONDS = 86_400;

const text = (least: number, most: number) =>
  z.string().check(z.refine((value) => [...value].length >= least && [...value].length <= most));

const task = z.object({
  name: text(1, 64).check(z.regex(/^\P{Cc}*$/u)),
  kind: z.string().check(z.regex(/^[a-z_]{1,32}$/)),
  prompt: text(1, 4000),
  language: z.string().check(z.regex(/^[a-z]{2,8}(-[a-z0-9]{1,8})*$/i)),
  every_days: z.int().check(z.gte(1), z.lte(365)),
  seconds: z.int().check(z.gte(3), z.lte(600)),
});

const tasks = z.array(task).check(
  z.maxLength(20),
  z.refine((all) => new Set(all.map(({ name }) => name.toLowerCase())).size === all.length),
);

const move = z.object({ model: text(1, 200), hash: z.string().check(z.regex(/^[0-9a-f]{64}$/)), tasks });

const consent = z.object({
  version: z.string(),
  text: z.nullish(text(0, 50_000)),
  agreed_at: z.nullish(z.iso.datetime({ offset: true })),
});

export const description = z.object({
  format_version: z.literal(1),
  name: text(1, 200),
  contact: text(0, 500),
  closed: z.boolean(),
  baseline_sessions: baselineLength,
  listening: z.boolean(),
  tasks,
  last_day: z.nullish(z.iso.date()),
  started: z.optional(z.boolean()),
  unsealed: z.optional(z.boolean()),
  record_versions: z.optional(z.array(z.int())),
  moves: z.optional(z.array(move).check(z.maxLength(20))),
  consent: z.nullish(consent),
  days: z.nullish(z.int().check(z.gte(1))),
  delete_on: z.nullish(z.iso.date()),
  stopped: z.optional(z.boolean()),
});

export type Study = z.infer<typeof description> & {
  /** The measures that a study of change uses here, with their titles. `tasks` are those that go with them. */
  measures?: { model: string; hash: string; titles: Record<string, string> };
};
/** One version of the consent form. Its text is the study's own, and plain: never show it as markup. */
export type Consent = z.infer<typeof consent>;
export type Task = z.infer<typeof task>;
export type DeviceState = "active" | "no permission";

const receipt = z.object({ stored: z.int(), duplicates: z.int() });
const rejections = z.object({ rejected: z.array(z.object({ index: z.int() })) });

/** Carries a device's requests, as `fetch` does. An app's own can add headers or renew its token. */
export type Transport = (
  address: string,
  request: RequestInit & { headers: Record<string, string> },
) => Promise<Response>;

export interface Options {
  transport?: Transport;
}

interface Answer {
  status: number;
  headers: Headers;
  bytes: Bytes;
}

/** Whether this participant's time in the study is over, by their own calendar. */
export function isFinished({ last_day }: Study, moment = new Date()): boolean {
  return Boolean(last_day && localDay(moment) > last_day);
}

/** Whether the study's vectors give away as much as audio does. Say so before consent. */
export function isUnsealed(link: Link, study: Study): boolean {
  return link.unsealed === "1" || study.unsealed === true;
}

export async function fetchStudy(link: Link, options: Options): Promise<Study> {
  const answer = await request(link, options, "/v1/study", {}, DESCRIPTION_SECONDS);
  const fields = json(answer);
  if (Number(fields.format_version) > 1) throw new StudyError("newer", "the study is newer than this privsdk; upgrade");
  const { data } = description.safeParse(fields);
  if (answer.status !== 200 || !data) throw failure(link, answer);
  return data;
}

export async function fetchModelFile(link: Link, model: string, file: string, options: Options): Promise<Bytes> {
  const folder = followsChange(link) ? `/join/models/${encodeURIComponent(model)}` : "/v1/model";
  const answer = await request(link, options, `${folder}/${file}`, {});
  if (answer.status !== 200) throw failure(link, answer);
  return answer.bytes;
}

/** Return "stored", "too large", or the positions of the refused records, in which case none was stored. */
export async function postRecords(
  link: Link,
  records: string[],
  state: DeviceState,
  options: Options,
): Promise<"stored" | "too large" | number[]> {
  const headers = { "Content-Type": "application/json", "Privsdk-State": state };
  const answer = await request(link, options, "/v1/records", {
    method: "POST",
    headers,
    body: `{"records":[${records.join()}]}`,
  });
  const { data: counts } = receipt.safeParse(json(answer));
  if (answer.status === 200 && counts && counts.stored + counts.duplicates === records.length) return "stored";
  if (answer.status === 413 && records.length) return "too large";
  const listed = rejections.safeParse(json(answer)).data?.rejected ?? [];
  const refused = listed.map(({ index }) => index).filter((index) => index in records);
  if (answer.status === 422 && refused.length) return refused;
  throw failure(link, answer);
}

export async function postWithdrawal(link: Link, options: Options): Promise<void> {
  const answer = await request(link, options, "/v1/withdrawal", { method: "POST" });
  if (answer.status !== 204 && failure(link, answer).reason !== "withdrawn") throw failure(link, answer);
}

/** An older server lacks the route, and must never be asked to delete instead. */
export async function postStop(link: Link, options: Options): Promise<void> {
  const answer = await request(link, options, "/v1/stop", { method: "POST" });
  if (answer.status === 204) return;
  const error = failure(link, answer);
  if (!lacksRoute(answer) && error.reason !== "revoked" && error.reason !== "replaced") throw error;
  throw new StudyError("untold", `${link.server}: could not be told that this participant has stopped; tell the study`);
}

/** Return whether it is settled: the server has it, or will never take it. */
export async function postConsent(
  link: Link,
  { version, text, agreed_at }: Consent,
  options: Options,
): Promise<boolean> {
  const body = JSON.stringify({ version, with_text: Boolean(text), agreed_at });
  const parts = { method: "POST" as const, headers: { "Content-Type": "application/json" }, body };
  const answer = await request(link, options, "/v1/consent", parts, DESCRIPTION_SECONDS).catch(() => undefined);
  if (!answer) return false;
  return (
    answer.status === 204 || lacksRoute(answer) || /^(invalid_request|wrong_consent)$/.test(String(json(answer).error))
  );
}

function lacksRoute({ status }: Answer): boolean {
  return status === 404 || status === 405;
}

async function request(
  link: Link,
  { transport = fetch }: Options,
  path: string,
  parts: { method?: "POST"; headers?: Record<string, string>; body?: string },
  seconds = TRANSFER_SECONDS,
): Promise<Answer> {
  try {
    const response = await transport(link.server + path, {
      ...parts,
      headers: { ...parts.headers, Authorization: `Bearer ${link.token}` },
      // A browser's cache ignores the token, and would give one participant another's answer.
      cache: "no-store",
      redirect: "error",
      credentials: "omit",
      signal: AbortSignal.timeout(1000 * seconds),
    });
    return { status: response.status, headers: response.headers, bytes: new Uint8Array(await response.arrayBuffer()) };
  } catch {
    throw new StudyError("unavailable", `${link.server}: no answer; nothing is lost, try again later`);
  }
}

/** A proxy's answer may be HTML, and then has no fields. */
function json({ bytes }: Answer): Record<string, unknown> {
  try {
    return { ...(JSON.parse(new TextDecoder().decode(bytes)) as object) };
  } catch {
    return {};
  }
}

function failure({ server }: Link, answer: Answer): StudyError {
  const { status } = answer;
  switch (`${status} ${String(json(answer).error)}`) {
    case "401 invalid_token":
      if (json(answer).replaced === true) {
        return new StudyError(
          "replaced",
          `${server}: this link has been replaced; look for a newer link from the study`,
        );
      }
      return new StudyError("revoked", `${server}: the token is unknown or revoked; ask the study for a new link`);
    case "403 closed":
      if (json(answer).stopped === true) return new StudyError("stopped", `${server}: this participant has stopped`);
      return new StudyError("closed", `${server}: the study is closed`);
    case "410 withdrawn":
      return new StudyError("withdrawn", `${server}: this participant has withdrawn`);
  }
  // A 200 that is not the study's is a Wi-Fi login page.
  if ([200, 408, 429].includes(status) || status >= 500) {
    const asked = answer.headers.get("Retry-After") ?? "";
    const seconds = Number(asked) || (Date.parse(asked) - Date.now()) / 1000 || 0;
    const message = `${server}: is not available (${status}); nothing is lost, try again later`;
    return new StudyError("unavailable", message, Math.min(seconds, LONGEST_RETRY_SECONDS));
  }
  return new StudyError("refused", `${server}: answered ${status}; nothing is lost, tell the study`);
}
