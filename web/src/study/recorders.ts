/** From a task's audio to its records, for each kind of study. */

import { Baseline } from "../baseline.js";
import { type Bytes, randomId } from "../core/bytes.js";
import { type Features, joinFeatures, type Session, type Unusable } from "../core/results.js";
import { Extractor } from "../extractor.js";
import { Measures } from "../measures.js";
import type { Stream } from "../remote.js";
import { localDay } from "./days.js";
import { StudyError } from "./errors.js";
import { followsChange, type Link } from "./link.js";
import { fetchModelFile, type Options, type Task } from "./server.js";
import { type Enrolment, type Entry, type TaskState, withDatabase } from "./store.js";
import { type VectorLevel, VectorRecords } from "./vector-records.js";

export type Missed = "no permission" | "microphone busy" | "paused";

export interface Made {
  records: object[];
  content: Entry["content"];
  reason: Unusable | Missed | null;
}

/** Makes a session's records, and updates the task's baseline in place. It runs while the device is locked. */
export type Maker = (enrolment: Enrolment, state: TaskState, now: Date) => Made | Promise<Made>;

export interface Recorder {
  stream(task: Task, sampleRate: number): Promise<Stream<void, Maker>>;
  missed(reason: Missed): Maker;
}

/** The model's files come from the study's server once, and are kept if they are those that the link pins. */
export async function loadRecorder(link: Link, options: Options): Promise<Recorder> {
  const fetched = new Map<string, Bytes>();
  const folder = async (file: string) => {
    const kept = await withDatabase((database) => database.get("files", [link.hash, file]));
    return kept ?? fetched.set(file, await fetchModelFile(link, file, options)).get(file)!;
  };
  const loaded = await (followsChange(link) ? Measures.load(folder) : Extractor.load(folder));
  const card = loaded instanceof Measures ? loaded.model.card : loaded.card;
  if (card.id !== link.model || card.hash !== link.hash) {
    throw new StudyError("refused", `the server's model is not the link's ${link.model}; ask the study for a new link`);
  }
  for (const [file, bytes] of fetched)
    await withDatabase((database) => database.put("files", bytes, [link.hash, file]));
  return loaded instanceof Measures ? changeRecorder(loaded) : vectorRecorder(loaded, link.level as VectorLevel);
}

function vectorRecorder(extractor: Extractor, level: VectorLevel): Recorder {
  const { card } = extractor;
  const missed =
    (reason: Unusable | Missed): Maker =>
    (_, { name }, now) => ({
      records: [new VectorRecords(card, level, name, now).missing(reason)],
      content: "reason",
      reason,
    });
  return {
    missed,
    async stream(task, sampleRate) {
      const stream = await extractor.stream(sampleRate);
      const parts: Features[] = [];
      return {
        push: async (samples) => void parts.push(await stream.push(samples)),
        async flush() {
          const features = joinFeatures(parts, await stream.flush());
          const { windows, reason } = features.meta;
          if (windows < card.health.min_windows) return missed(reason ?? "too little speech");
          return (_enrolment, _state, now) => ({
            records: new VectorRecords(card, level, task.name, now).of(features),
            content: "vectors",
            reason: null,
          });
        },
      };
    },
  };
}

function changeRecorder(measures: Measures): Recorder {
  const maker =
    (result: Session | Missed): Maker =>
    async ({ link, study, counts }, state, now) => {
      // The study may change the length of a baseline that has not begun.
      const sessions = state.baseline?.rows.length ? state.baseline.sessions : study.baseline_sessions;
      const baseline = state.baseline
        ? Baseline.load(measures, JSON.stringify({ ...state.baseline, sessions }))
        : new Baseline(measures, sessions);
      const day = localDay(now);
      const reason = typeof result === "string" ? result : result.reason;
      const fields = reason
        ? { reason }
        : { ...(await outcome(baseline, state, result as Session, day)), ...absolute(result as Session, link) };
      state.baseline = baseline.toJSON();
      const record = {
        format_version: 2,
        id: randomId(),
        model_id: link.model,
        model_hash: link.hash,
        level: link.level,
        baseline: baseline.id,
        day,
        order: counts[day] ?? 0,
        task: state.name,
        ...fields,
      };
      const content = (["measures", "change", "progress"] as const).find((name) => name in fields) ?? "reason";
      return { records: [record], content, reason };
    };
  return {
    missed: maker,
    async stream(task, sampleRate) {
      const stream = await measures.stream(sampleRate, { task: task.kind });
      return { push: (samples) => stream.push(samples), flush: async () => maker(await stream.flush()) };
    },
  };
}

function absolute({ values }: Session, { level }: Link): object {
  if (level !== "measures") return {};
  return { measures: Object.values(values).map((value) => value && Number(value.toPrecision(5))) };
}

async function outcome(baseline: Baseline, { baselineDays }: TaskState, session: Session, day: string) {
  if (!baseline.ready) {
    // Take one session a day. Those of one day vary so little that every later day would look unusual.
    if (!baselineDays.includes(day) && baseline.add(session)) baselineDays.push(day);
    return { progress: { filled: baseline.filled, needed: baseline.sessions } };
  }
  const { values, distance, conditionsChanged } = await baseline.compare(session);
  return {
    change: Object.values(values).map((value) => value && Number(value.toFixed(3))),
    // Rounded up, so that a session just past the limit of 1 stays unusual.
    distance: Math.ceil(1000 * distance) / 1000,
    conditions_changed: conditionsChanged,
  };
}
