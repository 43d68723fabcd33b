/** The enrolment link, as docs/reference/protocol.md specifies it. */

import * as z from "zod/mini";

import { fieldOf } from "../core/folder.js";
import { StudyError } from "./errors.js";

const SEPARATOR = "/join#";
const MAX_LENGTH = 8192;
const HOUR_SECONDS = 3600;
const MAX_ENDPOINTS = 3;

const matching = (pattern: RegExp) => z.string().check(z.regex(pattern));
const between = (low: number, high: number) => z.coerce.number().check(z.gte(low), z.lte(high));
const whole = (low: number, high: number) => between(low, high).check(z.multipleOf(1));

const schema = z.object({
  server: z.string().check(z.refine(isTrusted)),
  study: matching(/^[0-9a-f]{32}$/),
  participant: matching(/^[0-9a-f]{32}$/),
  name: z.string(),
  model: z.string().check(z.minLength(1)),
  hash: matching(/^[0-9a-f]{64}$/),
  level: z.enum(["ordered", "unordered", "pooled", "change", "measures"]),
  listen: whole(1, 2 ** 31 - 1),
  every: whole(1, 2 ** 31 - 1),
  epsilon: z.optional(between(0.001, 100)),
  period: z.optional(whole(HOUR_SECONDS, 744 * HOUR_SECONDS).check(z.multipleOf(HOUR_SECONDS))),
  budget: z.optional(between(0.001, 1e6)),
  clip: z.optional(between(0.001, 1000)),
  unsealed: z.optional(z.string()),
  endpoints: z.optional(z.string().check(z.refine(areEndpoints))),
  consent: z.string().check(z.minLength(1)),
  token: matching(/^[A-Za-z0-9_-]{43}$/),
});

/** A study's settings and one participant's token. */
export type Link = z.infer<typeof schema>;

export function followsChange({ level }: Link): boolean {
  return level === "change" || level === "measures";
}

/** The measures whose change the study also gets in percent or in their unit. An empty task is listening. */
export function endpointsOf({ endpoints }: Link): { measure: string; task: string }[] {
  return (endpoints?.split("\n") ?? []).map((line) => {
    const [measure, ...task] = line.split(":");
    return { measure: measure!, task: task.join(":") };
  });
}

/** Read a link as mail delivers it: wrapped, quoted or in brackets. No error repeats the token. */
export function parseLink(text: string): Link {
  const bare = text
    .replace(/\s/g, "")
    .replace(/^[<>"'“”‘’().]+|(?:[<>"'“”‘’().]|%3E|%22)+$/g, "")
    .replaceAll("&amp;", "&");
  const at = bare.indexOf(SEPARATOR);
  if (at < 0 || bare.length > MAX_LENGTH) throw broken("this is not an enrolment link");
  const fields = Object.fromEntries(new URLSearchParams(bare.slice(at + SEPARATOR.length)));
  if (Number(fields.v) > 2) throw new StudyError("newer", "the link's version is newer than 2; upgrade privsdk");
  const { data: link, error } = schema.safeParse({ ...fields, server: bare.slice(0, at).replace(/\/+$/, "") });
  if (error) throw broken(`the link's ${fieldOf(error)} is missing or invalid`);
  if (fields.v !== (followsChange(link) ? "2" : "1") || !isConsistent(link))
    throw broken("the link contradicts itself");
  return link;
}

function isConsistent(link: Link): boolean {
  const { listen, every, level, epsilon, period, budget, clip } = link;
  if (listen > every || (link.endpoints && (epsilon || !followsChange(link)))) return false;
  if (!epsilon) return !period && !budget && !(clip && followsChange(link));
  return Boolean(period && budget && (level === "pooled" || (level === "change" && clip)));
}

function areEndpoints(text: string): boolean {
  const lines = text.split("\n");
  const areWhole = lines.every((line) => /^[a-z][a-z0-9_]{0,47}:\P{Cc}{0,64}$/u.test(line));
  return areWhole && lines.length <= MAX_ENDPOINTS && new Set(lines).size === lines.length;
}

function isTrusted(server: string): boolean {
  try {
    const { protocol, hostname } = new URL(server);
    const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
    return (
      /^\w+:\/\/[^/@?#\\][^@?#\\]*$/.test(server) && (protocol === "https:" || (protocol === "http:" && isLoopback))
    );
  } catch {
    return false;
  }
}

function broken(cause: string): StudyError {
  return new StudyError("broken link", `${cause}; copy the whole link, or ask the study for a new one`);
}
