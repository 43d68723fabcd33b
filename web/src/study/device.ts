/** One participant's part in one study, in this browser. */

import type { Unusable } from "../core/results.js";
import type { Stream } from "../remote.js";
import { dueDay, latestDay, localDay } from "./days.js";
import { StudyError } from "./errors.js";
import type { Link } from "./link.js";
import { loadRecorder, type Made, type Maker, type Missed, type Recorder } from "./recorders.js";
import { describeStudy, isFinished, postRecords, postWithdrawal, type Study, type Task } from "./server.js";
import {
  commit,
  type Edit,
  type Enrolment,
  type Entry,
  type NewLink,
  readRecords,
  type StoredRecord,
  withDatabase,
} from "./store.js";

const MAX_WAITING = 2000;
const MAX_QUEUE_BYTES = 50_000_000;
const MAX_NEW_LINKS = 5;
const REMEMBERED_SENT = 100;
const BATCH_RECORDS = 100;
const BATCH_BYTES = 1_000_000;
const DAY_MILLISECONDS = 86_400_000;

/** What became of a link that was opened for someone who has joined. With "waiting", the server has not answered. */
export type Renewal = "current" | "renewed" | "waiting" | "needs consent" | "outdated";

export interface TaskStatus {
  isDue: boolean;
  /** The first day, from today on, on which it is due, as 2026-03-02. */
  dueDay: string;
  /** The sessions that its baseline has, and needs. Only a study of change has baselines. */
  filled: number;
  needed: number;
}

export interface Status {
  link: Link;
  study: Study;
  isWithdrawing: boolean;
  /** Whether the participant's time in the study is over. Nothing is due then, nor in a closed study. */
  isFinished: boolean;
  /** A link that waits for the server, or for the participant's consent and `join`. */
  newLink: NewLink | undefined;
  /** Every record that is waiting or was refused, and the last hundred that were sent, newest first. */
  entries: Entry[];
  of(task: Task): TaskStatus;
}

export class Device {
  private recorder: Promise<Recorder> | undefined;

  private constructor(readonly participant: string) {}

  /** Call it once the participant has agreed. With a new link for the same participant, all is kept. */
  static async join(link: Link): Promise<Device> {
    if (link.epsilon) {
      throw new StudyError("needs ledger", "the study adds noise, and a browser cannot keep its ledger; use the app");
    }
    const study = await describeStudy(link);
    const device = new Device(link.participant);
    await device.locked("state", async () => {
      const before = await withDatabase((database) => database.get("enrolments", link.participant));
      if (before) requireSameStudy(before.link, link);
      else requireRunning(study, new Date());
      const fresh = { tasks: [], counts: {}, state: "active" as const, isWithdrawing: false };
      await commit(link.participant, { enrolment: { ...fresh, ...before, link, newLinks: [], study, notBefore: 0 } });
    });
    return device;
  }

  /** Leave and delete with a link, without agreeing to its consent form. It need not have joined in this browser. */
  static async withdraw(link: Link): Promise<void> {
    const device = (await Device.list()).find(({ participant }) => participant === link.participant);
    if (!device) return postWithdrawal(link);
    await device.keepLink(link);
    await device.withdraw();
  }

  /** Those that joined in this browser, unless it has deleted its storage since. */
  static async list(): Promise<Device[]> {
    const participants = await withDatabase((database) => database.getAllKeys("enrolments"));
    return participants.map((participant) => new Device(participant));
  }

  async status(): Promise<Status> {
    const { link, newLinks, study, isWithdrawing, tasks } = await this.read();
    const records = await readRecords(this.participant);
    return {
      link,
      study,
      isWithdrawing,
      isFinished: isFinished(study),
      newLink: newLinks.find(({ needsConsent }) => needsConsent) ?? newLinks[0],
      entries: records.map(([, { day, task, content, state }]) => ({ day, task, content, state })).reverse(),
      of(task) {
        const { lastDay, baseline } = tasks.find(({ name }) => name === task.name) ?? {};
        const today = localDay();
        const day = dueDay(lastDay, task.every_days, today);
        const filled = baseline?.rows.length ?? 0;
        const isDue = day === today && !study.closed && !isFinished(study);
        return { isDue, dueDay: day, filled, needed: filled ? baseline!.sessions : study.baseline_sessions };
      },
    };
  }

  /** Take another link of this participant. It is kept until the server has judged it, which `upload` asks again. */
  async renew(link: Link): Promise<Renewal> {
    return (await this.keepLink(link)) ? this.tryLink(link) : "current";
  }

  /** Fetch the study's model and start the runtime. `record` does so too, but then the participant waits. */
  async prepare(): Promise<void> {
    await this.loadRecorder();
  }

  /**
   * Start a task. `flush` queues its record, and gives null or the reason why it is of no use.
   * A stream that is dropped before that leaves no trace.
   */
  async record(task: Task, sampleRate: number): Promise<Stream<void, Unusable | null>> {
    // Midnight does not move a task that has begun.
    const began = new Date();
    await this.requireOpen(await this.read(), began);
    const stream = await (await this.loadRecorder()).stream(task, sampleRate);
    const keep = async () => (await this.keep(task, await stream.flush(), began)) as Unusable | null;
    let result: Promise<Unusable | null> | undefined;
    let pushed: Promise<unknown> = Promise.resolve();
    return {
      push(samples) {
        const pushing = stream.push(samples);
        // A recording with a hole must not become a record.
        pushed = Promise.all([pushed, pushing]);
        pushed.catch(() => undefined);
        return pushing;
      },
      flush: () => (result ??= pushed.then(keep)),
    };
  }

  /** Queue a record that tells the study why a task could not be recorded, unless it was told so today. */
  async miss(task: Task, reason: Missed): Promise<void> {
    const make = (await this.loadRecorder()).missed(reason);
    const once: Maker = (enrolment, state, now) => {
      const day = localDay(now);
      const told = state.missed?.day === day ? state.missed.reasons : [];
      if (told.includes(reason)) return { records: [], content: "reason", reason };
      state.missed = { day, reasons: [...told, reason] };
      return make(enrolment, state, now);
    };
    await this.keep(task, once, new Date());
  }

  /** Send the queue, or a heartbeat, and read the study's description again. A failure loses nothing. */
  upload(): Promise<void> {
    return this.locked("network", async () => {
      for (const { link } of (await this.read()).newLinks) {
        if ((await this.tryLink(link)) !== "outdated") break;
      }
      const { link, isWithdrawing, notBefore, state } = await this.read();
      if (isWithdrawing) {
        await postWithdrawal(link);
        await this.erase(() => null);
        throw new StudyError("withdrawn", "the withdrawal is now complete, and nothing more is sent");
      }
      // Further off than any Retry-After, it only shows that the clock was set back.
      const wait = notBefore - Date.now();
      if (wait > 0 && wait <= DAY_MILLISECONDS) {
        throw new StudyError("unavailable", `${link.server}: asks for a pause; try again later`, wait / 1000);
      }
      try {
        const study = await describeStudy(link);
        await this.edit((enrolment) => ({ enrolment: { ...enrolment, study } }));
        await this.sendQueue(link, state);
      } catch (error) {
        if (error instanceof StudyError && error.reason === "withdrawn") await this.erase(() => null);
        if (error instanceof StudyError && error.retrySeconds) {
          const until = Date.now() + 1000 * error.retrySeconds;
          await this.edit((enrolment) => ({ enrolment: { ...enrolment, notBefore: until } }));
        }
        throw error;
      }
    });
  }

  /** Delete the participant's data here, and then on the server. If that fails, a later `upload` finishes it. */
  async withdraw(): Promise<void> {
    await this.erase((enrolment) => ({ ...enrolment, tasks: [], counts: {}, isWithdrawing: true }));
    await this.upload().catch((error: StudyError) => {
      // An upload that was under way may have finished it already.
      if (error.reason !== "withdrawn" && error.reason !== "forgotten") throw error;
    });
  }

  /** Return whether it is another than the one in use. */
  private async keepLink(link: Link): Promise<boolean> {
    let isNew = false;
    await this.edit((enrolment) => {
      requireSameStudy(enrolment.link, link);
      isNew = link.token !== enrolment.link.token;
      if (!isNew || enrolment.newLinks.some((each) => each.link.token === link.token)) return {};
      const newLinks = [{ link, needsConsent: false }, ...enrolment.newLinks].slice(0, MAX_NEW_LINKS);
      return { enrolment: { ...enrolment, newLinks } };
    });
    return isNew;
  }

  /** An old bookmark must not replace a newer link, so a link counts only if the server accepts it. */
  private async tryLink(link: Link): Promise<Renewal> {
    let study: Study;
    try {
      study = await describeStudy(link);
    } catch (error) {
      const { reason } = error as StudyError;
      if (reason === "withdrawn") {
        await this.erase(() => null);
        throw error;
      }
      if (reason !== "revoked" && reason !== "replaced") return "waiting";
      await this.edit((enrolment) => ({
        enrolment: { ...enrolment, newLinks: enrolment.newLinks.filter((each) => each.link.token !== link.token) },
      }));
      return "outdated";
    }
    let needsConsent = false;
    await this.edit((enrolment) => {
      // Leaving needs no consent.
      needsConsent = link.consent !== enrolment.link.consent && !enrolment.isWithdrawing;
      const links = needsConsent ? { newLinks: [{ link, needsConsent }] } : { link, newLinks: [], notBefore: 0 };
      return { enrolment: { ...enrolment, study, ...links } };
    });
    return needsConsent ? "needs consent" : "renewed";
  }

  private async sendQueue(link: Link, state: Enrolment["state"]): Promise<void> {
    for (let most = BATCH_RECORDS, hasContact = false; ;) {
      let bytes = 0;
      const batch = (await readRecords(this.participant))
        .filter(([, record]) => record.state === "waiting")
        .filter(([, { json }], at) => at < most && ((bytes += json.length) <= BATCH_BYTES || at === 0));
      if (!batch.length && hasContact) return;
      const texts = batch.map(([, { json }]) => json);
      const answer = await postRecords(link, texts, state).catch((error: StudyError) => {
        // A study that has ended takes no heartbeat, and then nothing is amiss.
        if (error.reason !== "closed" || batch.length) throw error;
        return "stored" as const;
      });
      if (answer === "stored") {
        await this.settle(batch, { state: "sent", json: "" });
        hasContact = true;
      } else if (answer === "too large" && batch.length > 1) {
        most = batch.length >> 1;
      } else {
        const refused = batch.filter((_, at) => answer === "too large" || answer.includes(at));
        await this.settle(refused, { state: "refused" });
      }
    }
  }

  private settle(batch: [number, StoredRecord][], fields: Partial<StoredRecord>): Promise<void> {
    return this.edit(async ({ isWithdrawing }) => {
      if (isWithdrawing) return {};
      const sent = (await readRecords(this.participant)).filter(([, { state }]) => state === "sent");
      const replace = batch.map(([key, record]): [number, StoredRecord] => [key, { ...record, ...fields }]);
      const known = [...sent, ...replace.filter(([, { state }]) => state === "sent")];
      return { replace, remove: known.slice(0, -REMEMBERED_SENT).map(([key]) => key) };
    });
  }

  private async keep(task: Task, make: Maker, now: Date): Promise<Made["reason"]> {
    let result: Made["reason"] = null;
    await this.edit(async (enrolment) => {
      const room = await this.requireOpen(enrolment, now);
      const day = localDay(now);
      let state = enrolment.tasks.find(({ name }) => name === task.name);
      if (!state) enrolment.tasks.push((state = { name: task.name, baselineDays: [] }));
      const { records, content, reason } = await make(enrolment, state, now);
      result = reason;
      if (!reason) state.lastDay = latestDay(state.lastDay, day);
      enrolment.counts[day] = (enrolment.counts[day] ?? 0) + records.length;
      enrolment.state = reason === "no permission" ? reason : "active";
      const entry = { participant: this.participant, day, task: task.name, content, state: "waiting" as const };
      const add = records.map((record) => ({ ...entry, json: JSON.stringify(record) }));
      if (sizeOf(add) > room) throw queueFull();
      return { enrolment, add };
    });
    return result;
  }

  /** Return how many bytes the queue can still take. */
  private async requireOpen({ isWithdrawing, study }: Enrolment, now: Date): Promise<number> {
    if (isWithdrawing) throw new StudyError("withdrawn", "this participant has withdrawn");
    requireRunning(study, now);
    const waiting = (await readRecords(this.participant))
      .map(([, record]) => record)
      .filter(({ state }) => state === "waiting");
    if (waiting.length >= MAX_WAITING) throw queueFull();
    return MAX_QUEUE_BYTES - sizeOf(waiting);
  }

  private loadRecorder(): Promise<Recorder> {
    this.recorder ??= this.read().then(({ link }) => loadRecorder(link));
    this.recorder.catch(() => (this.recorder = undefined));
    return this.recorder;
  }

  private async read(): Promise<Enrolment> {
    const enrolment = await withDatabase((database) => database.get("enrolments", this.participant));
    if (!enrolment)
      throw new StudyError("forgotten", "this browser no longer holds the study; join again with the link");
    return enrolment;
  }

  private erase(rest: (enrolment: Enrolment) => Enrolment | null): Promise<void> {
    return this.edit(async (enrolment) => ({
      enrolment: rest(enrolment),
      remove: (await readRecords(this.participant)).map(([key]) => key),
    }));
  }

  /** Read, decide and write, while no other tab does. */
  private edit(decide: (enrolment: Enrolment) => Edit | Promise<Edit>): Promise<void> {
    return this.locked("state", async () => commit(this.participant, await decide(await this.read())));
  }

  private async locked(name: "state" | "network", step: () => Promise<void>): Promise<void> {
    await navigator.locks.request(`privsdk ${name} ${this.participant}`, step);
  }
}

function requireSameStudy(joined: Link, link: Link): void {
  if ((["server", "study", "participant", "hash", "level"] as const).some((name) => joined[name] !== link[name])) {
    throw new StudyError("broken link", "the link contradicts the one that joined; ask the study for a new one");
  }
}

function requireRunning(study: Study, now: Date): void {
  if (isFinished(study, now)) throw new StudyError("finished", "this participant has finished the study");
  if (study.closed) throw new StudyError("closed", "the study is closed, and takes no new session");
}

function sizeOf(records: StoredRecord[]): number {
  return records.reduce((sum, { json }) => sum + json.length, 0);
}

function queueFull(): StudyError {
  return new StudyError("queue full", "the queue has no room for this; upload what is waiting first");
}
