/** One participant's part in one study, in this browser. */

import type { Stream } from "../remote.js";
import { dueDay, localDay } from "./days.js";
import { StudyError } from "./errors.js";
import type { Link } from "./link.js";
import { loadRecorder, type Made, type Maker, type Missed, type Recorder } from "./recorders.js";
import { describeStudy, postRecords, postWithdrawal, type Study, type Task } from "./server.js";
import {
  commit,
  type Edit,
  type Enrolment,
  type Entry,
  readRecords,
  type StoredRecord,
  withDatabase,
} from "./store.js";

const MAX_WAITING = 2000;
const REMEMBERED_SENT = 100;
const BATCH_RECORDS = 100;
const BATCH_BYTES = 1_000_000;
const DAY_MILLISECONDS = 86_400_000;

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
      if (before && (["server", "study", "hash", "level"] as const).some((name) => before.link[name] !== link[name])) {
        throw new StudyError("broken link", "the link contradicts the one that joined; ask the study for a new one");
      }
      const fresh = { tasks: [], counts: {}, state: "active" as const, isWithdrawing: false };
      await commit(link.participant, { enrolment: { ...fresh, ...before, link, study, notBefore: 0 } });
    });
    return device;
  }

  /** Those that joined in this browser, unless it has deleted its storage since. */
  static async list(): Promise<Device[]> {
    const participants = await withDatabase((database) => database.getAllKeys("enrolments"));
    return participants.map((participant) => new Device(participant));
  }

  async status(): Promise<Status> {
    const { link, study, isWithdrawing, tasks } = await this.read();
    const records = await readRecords(this.participant);
    return {
      link,
      study,
      isWithdrawing,
      entries: records.map(([, { day, task, content, state }]) => ({ day, task, content, state })).reverse(),
      of(task) {
        const { lastDay, baseline } = tasks.find(({ name }) => name === task.name) ?? {};
        const today = localDay();
        const day = dueDay(lastDay, task.every_days, today);
        const needed = baseline?.sessions ?? study.baseline_sessions;
        return { isDue: day === today, dueDay: day, filled: baseline?.rows.length ?? 0, needed };
      },
    };
  }

  /** Fetch the study's model and start the runtime. `record` does so too, but then the participant waits. */
  async prepare(): Promise<void> {
    await this.loadRecorder();
  }

  /**
   * Start a task. `flush` queues its record, and gives null or the reason why it is of no use.
   * A stream that is dropped before that leaves no trace.
   */
  async record(task: Task, sampleRate: number): Promise<Stream<void, Made["reason"]>> {
    await this.requireOpen(await this.read());
    const stream = await (await this.loadRecorder()).stream(task, sampleRate);
    let result: Promise<Made["reason"]> | undefined;
    let pushed: Promise<unknown> = Promise.resolve();
    return {
      push(samples) {
        const pushing = stream.push(samples);
        // A recording with a hole must not become a record.
        pushed = Promise.all([pushed, pushing]);
        pushed.catch(() => undefined);
        return pushing;
      },
      flush: () => (result ??= pushed.then(async () => this.keep(task, await stream.flush()))),
    };
  }

  /** Queue a record that tells the study why a task could not be recorded. */
  async miss(task: Task, reason: Missed): Promise<void> {
    await this.keep(task, (await this.loadRecorder()).missed(reason));
  }

  /** Send the queue, or a heartbeat, and read the study's description again. A failure loses nothing. */
  upload(): Promise<void> {
    return this.locked("network", async () => {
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

  private async sendQueue(link: Link, state: Enrolment["state"]): Promise<void> {
    for (let most = BATCH_RECORDS, hasContact = false; ;) {
      let bytes = 0;
      const batch = (await readRecords(this.participant))
        .filter(([, record]) => record.state === "waiting")
        .filter(([, { json }], at) => at < most && ((bytes += json.length) <= BATCH_BYTES || at === 0));
      if (!batch.length && hasContact) return;
      const texts = batch.map(([, { json }]) => json);
      const answer = await postRecords(link, texts, state);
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

  private async keep(task: Task, make: Maker): Promise<Made["reason"]> {
    let result: Made["reason"] = null;
    await this.edit(async (enrolment) => {
      await this.requireOpen(enrolment);
      const now = new Date();
      const day = localDay(now);
      let state = enrolment.tasks.find(({ name }) => name === task.name);
      if (!state) enrolment.tasks.push((state = { name: task.name }));
      const { records, content, reason } = await make(enrolment, state, now);
      result = reason;
      if (!reason) state.lastDay = day;
      enrolment.counts[day] = (enrolment.counts[day] ?? 0) + records.length;
      enrolment.state = reason === "no permission" ? reason : "active";
      const entry = { participant: this.participant, day, task: task.name, content, state: "waiting" as const };
      return { enrolment, add: records.map((record) => ({ ...entry, json: JSON.stringify(record) })) };
    });
    return result;
  }

  private async requireOpen({ isWithdrawing, study }: Enrolment): Promise<void> {
    if (isWithdrawing) throw new StudyError("withdrawn", "this participant has withdrawn");
    if (study.closed) throw new StudyError("closed", "the study is closed, and takes no new session");
    const records = await readRecords(this.participant);
    if (records.filter(([, { state }]) => state === "waiting").length >= MAX_WAITING) {
      throw new StudyError("queue full", `${MAX_WAITING} records are waiting; upload them first`);
    }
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
