/** From sessions to baselines, and to the records of a study that follows change. */

import { Baseline } from "../baseline.js";
import { randomId } from "../core/bytes.js";
import { PrivsdkError } from "../core/errors.js";
import type { Change, Session } from "../core/results.js";
import { Measures } from "../measures.js";
import { localDay } from "./days.js";
import { endpointsOf, type Link } from "./link.js";
import { loadPinned, type Pin } from "./models.js";
import { loadOnce, type Maker, type Missed, type Recorder } from "./recorder.js";
import type { Options } from "./server.js";
import { currentPin, stagesOf } from "./stages.js";
import type { TaskState } from "./store.js";

const LARGEST_ENDPOINT = 1e6;

const thousandths = (value: number) => Number(value.toFixed(3));

/** `link` gives the one in use, whose token may be renewed. */
export function changeRecorder(first: Link, link: () => Promise<Link>, options: Options): Recorder {
  const load = loadOnce(async (pin: Pin) => loadPinned(await link(), pin, options, (folder) => Measures.load(folder)));
  const maker =
    (result: Session | Missed, asRedo = false): Maker =>
    async ({ link, study, counts }, state, now) => {
      const session = typeof result === "string" ? undefined : result;
      const reason = session ? session.reason : (result as Missed);
      const current = currentPin(link, study);
      // A session may have begun before the study moved. Only one of the current measures may replace a baseline.
      const pin = stagesOf(link, study).find(({ model }) => model === session?.measuresId) ?? current;
      if (pin.hash !== current.hash && isOfOtherMeasures(state, pin)) {
        throw new PrivsdkError("the study has moved to other measures since this recording began; record it again");
      }
      const day = localDay(now);
      const isRedo = asRedo && !reason && state.lastDay === day;
      const baseline = openBaseline(state, await load(pin), study.baseline_sessions, isRedo ? day : undefined);
      const change = session && !reason && baseline.ready ? await baseline.compare(session) : undefined;
      // Take one session a day. Those of one day vary so little that every later day would look unusual.
      if (session && !state.baselineDays.includes(day) && baseline.add(session)) state.baselineDays.push(day);
      state.baseline = baseline.toJSON();
      const progress = { filled: baseline.filled, needed: baseline.sessions };
      const fields = reason
        ? { reason }
        : {
            ...(isRedo && { redo: true }),
            ...(change ? changeFields(change) : { progress }),
            ...(link.level === "measures" && { measures: absolute(session!) }),
            ...(change && endpointFields(change, link, state.name)),
          };
      const record = {
        format_version: 2,
        id: randomId(),
        model_id: pin.model,
        model_hash: pin.hash,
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
    prepare: (study) => load(currentPin(first, study)),
    missed: maker,
    async stream(study, task, sampleRate, redo) {
      const stream = await (await load(currentPin(first, study))).stream(sampleRate, { task: task.kind });
      return { push: (samples) => stream.push(samples), flush: async () => maker(await stream.flush(), redo) };
    },
  };
}

export function isOfOtherMeasures({ baseline }: TaskState, { hash }: Pick<Pin, "hash">): boolean {
  return Boolean(baseline?.rows.length && baseline.source?.model_hash !== hash);
}

/** Return the task's baseline, or a new one if that is of other measures. A `redone` day gives up its place. */
function openBaseline(state: TaskState, measures: Measures, length: number, redone: string | undefined): Baseline {
  if (!state.baseline || isOfOtherMeasures(state, measures.card)) {
    state.baselineDays = [];
    return new Baseline(measures, length);
  }
  const { baseline, baselineDays: days } = state;
  // The study may change the length of a baseline that has not begun.
  const sessions = baseline.rows.length ? baseline.sessions : length;
  // A full baseline of an older format may list a day that it does not hold.
  if (redone && days.at(-1) === redone && (baseline.rows.length < sessions || days.length === baseline.rows.length)) {
    baseline.rows.pop();
    days.pop();
  }
  return Baseline.load(measures, JSON.stringify({ ...baseline, sessions }));
}

function absolute({ values }: Session): (number | null)[] {
  return Object.values(values).map((value) => value && Number(value.toPrecision(5)));
}

function changeFields({ values, distance, conditionsChanged }: Change): object {
  return {
    change: Object.values(values).map((value) => value && thousandths(value)),
    // Rounded up, so that a session just past the limit of 1 stays unusual.
    distance: Math.ceil(1000 * distance) / 1000,
    conditions_changed: conditionsChanged,
  };
}

function endpointFields({ inUnits }: Change, link: Link, task: string): object {
  const entries = endpointsOf(link)
    .filter((endpoint) => endpoint.task === task)
    .flatMap(({ measure }) => [`${measure}_percent`, `${measure}_difference`])
    .filter((key) => Math.abs(inUnits[key] ?? NaN) <= LARGEST_ENDPOINT)
    .map((key) => [key, thousandths(inUnits[key]!)] as const);
  return entries.length ? { endpoints: Object.fromEntries(entries) } : {};
}
