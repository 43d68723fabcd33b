/** One participant's part in one study, in this browser. */

import type { Unusable } from "../core/results.js";
import type { Stream } from "../remote.js";
import { agree, consentToRead, tellAgreement } from "./agreement.js";
import { changeRecorder, isOfOtherMeasures } from "./change-recorder.js";
import { dueDay, latestDay, localDay } from "./days.js";
import { StudyError } from "./errors.js";
import { followsChange, type Link } from "./link.js";
import { keepLink, type Renewal, requireSameStudy, tryLink } from "./new-links.js";
import { requireRoom } from "./queue.js";
import { fitRecord, type Made, type Maker, type Missed, type Recorder } from "./recorder.js";
import { type Consent, isFinished, type Options, postStop, postWithdrawal, type Study, type Task } from "./server.js";
import { currentPin, describeForDevice } from "./stages.js";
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
  type Stop,
  stopHere,
  withDatabase,
} from "./store.js";
import { upload } from "./upload.js";
import { vectorRecorder } from "./vector-recorder.js";

export interface TaskStatus {
  isDue: boolean;
  /** The first day, from today on, on which it is due, as 2026-03-02. */
  dueDay: string;
  /** The sessions that its baseline has, and needs. Only a study of change has baselines. */
  filled: number;
  needed: number;
  /** Whether it was done today, so that a recording with `redo` would take that one's place. */
  canRedo: boolean;
  /** Today's tries that could not be used. After two, suggest a rest and not a third. */
  failures: number;
}

export interface Status {
  link: Link;
  study: Study;
  /** The form that the participant agreed to, for them to read again. */
  consent: Consent | undefined;
  /** Set once the participant has stopped. The study keeps what it has. */
  stop: Stop | undefined;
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
  private recorder: Recorder | undefined;

  private constructor(
    readonly participant: string,
    private readonly options: Options,
  ) {}

  /**
   * Call it once the participant has agreed, which the study is told. Give `shownForm` the text of `study.consent` if
   * they were shown it. With a new link for the same participant, all is kept.
   */
  static async join(link: Link, options: Options & { shownForm?: string | null | undefined } = {}): Promise<Device> {
    if (link.epsilon) {
      throw new StudyError("needs ledger", "the study adds noise, and a browser cannot keep its ledger; use the app");
    }
    const study = await describeForDevice(link, options);
    const device = new Device(link.participant, options);
    await locked(link.participant, "state", async () => {
      const before = await withDatabase((database) => database.get("enrolments", link.participant));
      requireUnstopped(before?.stop ?? study.stopped);
      if (before) requireSameStudy(before.link, link);
      else requireRunning(study, new Date());
      const fresh = { tasks: [], counts: {}, state: "active" as const, isWithdrawing: false };
      const agreement = agree(before?.agreement, link, options.shownForm ?? null);
      const enrolment = { ...fresh, ...before, link, newLinks: [], study, agreement, notBefore: 0 };
      await commit(link.participant, { enrolment });
    });
    await tellAgreement(link.participant, options);
    return device;
  }

  /** Leave and delete with a link, without agreeing to its consent form. It need not have joined in this browser. */
  static async withdraw(link: Link, options: Options = {}): Promise<void> {
    const device = await Device.holding(link, options);
    return device ? device.withdraw() : postWithdrawal(link, options);
  }

  /** The same, but the study keeps what it has. */
  static async stop(link: Link, options: Options = {}): Promise<void> {
    const device = await Device.holding(link, options);
    return device ? device.stop() : postStop(link, options);
  }

  private static async holding(link: Link, options: Options): Promise<Device | undefined> {
    const device = (await Device.list(options)).find(({ participant }) => participant === link.participant);
    if (device) await keepLink(link.participant, link);
    return device;
  }

  /** Those that joined in this browser, unless it has deleted its storage since. */
  static async list(options: Options = {}): Promise<Device[]> {
    const participants = await withDatabase((database) => database.getAllKeys("enrolments"));
    return participants.map((participant) => new Device(participant, options));
  }

  async status(): Promise<Status> {
    const enrolment = await readEnrolment(this.participant);
    const { link, newLinks, study, stop, isWithdrawing, tasks } = enrolment;
    const records = await readRecords(this.participant);
    const entries = records.map(([, { day, task, content, state }]) => ({ day, task, content, state })).reverse();
    return {
      link,
      study,
      consent: consentToRead(enrolment),
      stop,
      isWithdrawing,
      isFinished: isFinished(study),
      newLink: newLinks.find(({ needsConsent }) => needsConsent) ?? newLinks[0],
      entries,
      of(task) {
        const state = tasks.find(({ name }) => name === task.name);
        const today = localDay();
        const day = dueDay(state?.lastDay, task.every_days, today);
        const baseline = state && !isOfOtherMeasures(state, currentPin(link, study)) ? state.baseline : undefined;
        const filled = baseline?.rows.length ?? 0;
        const isOpen = !stop && !study.closed && !isFinished(study);
        const tries = entries.filter((entry) => entry.task === task.name && entry.day === today);
        return {
          isDue: isOpen && day === today,
          dueDay: day,
          filled,
          needed: filled ? baseline!.sessions : study.baseline_sessions,
          canRedo: isOpen && followsChange(link) && state?.lastDay === today,
          failures: tries.filter(({ content }) => content === "reason").length,
        };
      },
    };
  }

  /** Take another link of this participant. It is kept until the server has judged it, which `upload` asks again. */
  async renew(link: Link): Promise<Renewal> {
    return (await keepLink(this.participant, link)) ? tryLink(this.participant, link, this.options) : "current";
  }

  /** Fetch the study's model and start the runtime. `record` does so too, but then the participant waits. */
  async prepare(): Promise<void> {
    const { link, study } = await readEnrolment(this.participant);
    await this.recorderFor(link).prepare(study);
  }

  /**
   * Start a task. `flush` queues its record, and gives null or the reason why it is of no use.
   * A stream that is dropped before that leaves no trace. With `redo`, a usable recording replaces today's.
   */
  async record(task: Task, sampleRate: number, { redo = false } = {}): Promise<Stream<void, Unusable | null>> {
    // A task that runs past midnight counts for the day on which it began.
    const began = new Date();
    const enrolment = await readEnrolment(this.participant);
    await this.requireOpen(enrolment, began);
    const stream = await this.recorderFor(enrolment.link).stream(enrolment.study, task, sampleRate, redo);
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
    await this.prepare();
    const make = this.recorder!.missed(reason);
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
    return upload(this.participant, this.options);
  }

  /** Stop for good, and delete the baselines and what is unsent. If the study cannot be reached, `upload` tells it. */
  async stop(): Promise<void> {
    await stopHere(this.participant, "pending");
    await this.upload();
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
      const add = records.map((record) => ({ ...entry, json: JSON.stringify(fitRecord(record, enrolment.study)) }));
      await requireRoom(this.participant, add);
      return { enrolment, add };
    });
    return result;
  }

  private async requireOpen({ isWithdrawing, stop, study }: Enrolment, now: Date): Promise<void> {
    if (isWithdrawing) throw new StudyError("withdrawn", "this participant has withdrawn");
    requireUnstopped(stop);
    requireRunning(study, now);
    await requireRoom(this.participant, []);
  }

  /** The kind of study is chosen here. */
  private recorderFor(link: Link): Recorder {
    const inUse = async () => (await readEnrolment(this.participant)).link;
    return (this.recorder ??= (followsChange(link) ? changeRecorder : vectorRecorder)(link, inUse, this.options));
  }
}

function requireUnstopped(stop: Stop | boolean | undefined): void {
  if (stop) throw new StudyError("stopped", "this participant has stopped, so nothing more is recorded");
}

function requireRunning(study: Study, now: Date): void {
  if (isFinished(study, now)) throw new StudyError("finished", "this participant has finished the study");
  if (study.closed) throw new StudyError("closed", "the study is closed, and takes no new session");
}
