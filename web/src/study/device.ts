/** One participant's part in one study, in this browser. */

import type { Unusable } from "../core/results.js";
import type { Stream } from "../remote.js";
import { dueDay, latestDay, localDay } from "./days.js";
import { StudyError } from "./errors.js";
import type { Link } from "./link.js";
import { keepLink, type Renewal, requireSameStudy, tryLink } from "./new-links.js";
import { requireRoom, sendQueue } from "./queue.js";
import { loadRecorder, type Made, type Maker, type Missed, type Recorder } from "./recorders.js";
import { describeStudy, isFinished, type Options, postWithdrawal, type Study, type Task } from "./server.js";
import {
  commit,
  edit,
  type Enrolment,
  type Entry,
  erase,
  locked,
  type NewLink,
  readEnrolment,
  readRecords,
  withDatabase,
} from "./store.js";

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

  private constructor(
    readonly participant: string,
    private readonly options: Options,
  ) {}

  /** Call it once the participant has agreed. With a new link for the same participant, all is kept. */
  static async join(link: Link, options: Options = {}): Promise<Device> {
    if (link.epsilon) {
      throw new StudyError("needs ledger", "the study adds noise, and a browser cannot keep its ledger; use the app");
    }
    const study = await describeStudy(link, options);
    const device = new Device(link.participant, options);
    await locked(link.participant, "state", async () => {
      const before = await withDatabase((database) => database.get("enrolments", link.participant));
      if (before) requireSameStudy(before.link, link);
      else requireRunning(study, new Date());
      const fresh = { tasks: [], counts: {}, state: "active" as const, isWithdrawing: false };
      await commit(link.participant, { enrolment: { ...fresh, ...before, link, newLinks: [], study, notBefore: 0 } });
    });
    return device;
  }

  /** Leave and delete with a link, without agreeing to its consent form. It need not have joined in this browser. */
  static async withdraw(link: Link, options: Options = {}): Promise<void> {
    const device = (await Device.list(options)).find(({ participant }) => participant === link.participant);
    if (!device) return postWithdrawal(link, options);
    await keepLink(link.participant, link);
    await device.withdraw();
  }

  /** Those that joined in this browser, unless it has deleted its storage since. */
  static async list(options: Options = {}): Promise<Device[]> {
    const participants = await withDatabase((database) => database.getAllKeys("enrolments"));
    return participants.map((participant) => new Device(participant, options));
  }

  async status(): Promise<Status> {
    const { link, newLinks, study, isWithdrawing, tasks } = await readEnrolment(this.participant);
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
    return (await keepLink(this.participant, link)) ? tryLink(this.participant, link, this.options) : "current";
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
    // A task that runs past midnight counts for the day on which it began.
    const began = new Date();
    await this.requireOpen(await readEnrolment(this.participant), began);
    const stream = await (await this.loadRecorder()).stream(task, sampleRate);
    const keep = async () => (await this.keep(task, await stream.flush(), began)) as Unusable | null;
    let result: Promise<Unusable | null> | undefined;
    let pushed: Promise<unknown> = Promise.resolve();
    return {
      push(samples) {
        const pushing = stream.push(samples);
        // If any chunk was refused, `flush` fails too, so a recording with a gap never becomes a record.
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
    return locked(this.participant, "network", async () => {
      for (const { link } of (await readEnrolment(this.participant)).newLinks) {
        if ((await tryLink(this.participant, link, this.options)) !== "outdated") break;
      }
      const { link, isWithdrawing, notBefore, state } = await readEnrolment(this.participant);
      if (isWithdrawing) {
        await postWithdrawal(link, this.options);
        await erase(this.participant, () => null);
        throw new StudyError("withdrawn", "the withdrawal is now complete, and nothing more is sent");
      }
      // A pause longer than any Retry-After means that the clock was set back, so ignore it.
      const wait = notBefore - Date.now();
      if (wait > 0 && wait <= DAY_MILLISECONDS) {
        throw new StudyError("unavailable", `${link.server}: asks for a pause; try again later`, wait / 1000);
      }
      try {
        const study = await describeStudy(link, this.options);
        await edit(this.participant, (enrolment) => ({ enrolment: { ...enrolment, study } }));
        await sendQueue(this.participant, link, state, this.options);
      } catch (error) {
        if (error instanceof StudyError && error.reason === "withdrawn") await erase(this.participant, () => null);
        if (error instanceof StudyError && error.retrySeconds) {
          const until = Date.now() + 1000 * error.retrySeconds;
          await edit(this.participant, (enrolment) => ({ enrolment: { ...enrolment, notBefore: until } }));
        }
        throw error;
      }
    });
  }

  /** Delete the participant's data here, and then on the server. If that fails, a later `upload` finishes it. */
  async withdraw(): Promise<void> {
    await erase(this.participant, (enrolment) => ({ ...enrolment, tasks: [], counts: {}, isWithdrawing: true }));
    await this.upload().catch((error: StudyError) => {
      // An upload that was under way may have finished it already.
      if (error.reason !== "withdrawn" && error.reason !== "forgotten") throw error;
    });
  }

  private async keep(task: Task, make: Maker, now: Date): Promise<Made["reason"]> {
    let result: Made["reason"] = null;
    await edit(this.participant, async (enrolment) => {
      await this.requireOpen(enrolment, now);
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
      await requireRoom(this.participant, add);
      return { enrolment, add };
    });
    return result;
  }

  private async requireOpen({ isWithdrawing, study }: Enrolment, now: Date): Promise<void> {
    if (isWithdrawing) throw new StudyError("withdrawn", "this participant has withdrawn");
    requireRunning(study, now);
    await requireRoom(this.participant, []);
  }

  private loadRecorder(): Promise<Recorder> {
    this.recorder ??= readEnrolment(this.participant).then(({ link }) => loadRecorder(link, this.options));
    this.recorder.catch(() => (this.recorder = undefined));
    return this.recorder;
  }
}

function requireRunning(study: Study, now: Date): void {
  if (isFinished(study, now)) throw new StudyError("finished", "this participant has finished the study");
  if (study.closed) throw new StudyError("closed", "the study is closed, and takes no new session");
}
