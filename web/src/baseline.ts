import * as z from "zod/mini";

import { randomId } from "./core/bytes.js";
import { PrivsdkError } from "./core/errors.js";
import { parseVersioned } from "./core/folder.js";
import { taskOf } from "./core/measures-model.js";
import type { Change, Session, TaskKind } from "./core/results.js";
import type { Measures } from "./measures.js";
import { answer, engine } from "./remote.js";

export const baselineLength = z.int().check(z.gte(3), z.lte(100));

const saved = z.object({
  format_version: z.literal(1),
  id: z.string().check(z.regex(/^[0-9a-f]{32}$/)),
  sessions: baselineLength,
  source: z.nullable(z.object({ model_id: z.string(), model_hash: z.string(), task: z.string() })),
  rows: z.array(z.array(z.nullable(z.number()))),
});

export type SavedBaseline = z.infer<typeof saved>;
type Row = SavedBaseline["rows"][number];

/** One person's usual voice in one task. It is a voiceprint: keep it on the device. */
export class Baseline {
  private currentId = randomId();
  private task: TaskKind | null = null;
  private rows: Row[] = [];

  constructor(
    private readonly measures: Measures,
    readonly sessions = 7,
  ) {
    if (!baselineLength.safeParse(sessions).success) {
      throw new PrivsdkError(`a baseline cannot have ${sessions} sessions; give a whole number from 3 to 100`);
    }
  }

  /** Read what `JSON.stringify(baseline)` or Python's `Baseline.save` wrote. */
  static load(measures: Measures, json: string): Baseline {
    const fields = parseVersioned(json, saved, "the baseline");
    const { card } = measures;
    if (fields.source && fields.source.model_hash !== card.hash) {
      throw new PrivsdkError(`the baseline: was made by other measures (${fields.source.model_id}); load those`);
    }
    const width = card.measures.length + card.conditions.length + 1;
    if (fields.rows.length > fields.sessions || fields.rows.some((row) => row.length !== width)) {
      throw new PrivsdkError("the baseline: its rows do not fit its measures; start a new one");
    }
    if (fields.source) taskOf(card, fields.source.task);
    const baseline = new Baseline(measures, fields.sessions);
    [baseline.currentId, baseline.task, baseline.rows] = [fields.id, fields.source?.task ?? null, fields.rows];
    return baseline;
  }

  /** Random, and new after `reset`. */
  get id(): string {
    return this.currentId;
  }

  /** The version of the measures that its sessions must be of. */
  get measuresId(): string {
    return this.measures.card.id;
  }

  get filled(): number {
    return this.rows.length;
  }

  get ready(): boolean {
    return this.filled >= this.sessions;
  }

  /** Return whether the session was added: not if it is unusable, or the baseline is full. */
  add(session: Session): boolean {
    const row = this.rowOf(session);
    if (session.reason || this.ready) return false;
    this.task = session.task;
    this.rows.push(row);
    return true;
  }

  /** Leaves the baseline as it was. */
  async compare(session: Session): Promise<Change> {
    const row = this.rowOf(session);
    if (!this.ready) {
      throw new PrivsdkError(`the baseline has ${this.filled} of its ${this.sessions} sessions; add the rest first`);
    }
    if (session.reason) throw new PrivsdkError(`the session is unusable (${session.reason}); record it again`);
    const numbers = (values: Row) => values.map((value) => value ?? NaN);
    return answer(engine().compare(this.measures.model, this.rows.map(numbers), numbers(row), session.task));
  }

  reset(): void {
    [this.currentId, this.task, this.rows] = [randomId(), null, []];
  }

  toJSON(): SavedBaseline {
    const { id, sessions, task, rows } = this;
    const { card } = this.measures;
    const source = task ? { model_id: card.id, model_hash: card.hash, task } : null;
    return { format_version: 1, id, sessions, source, rows };
  }

  private rowOf(session: Session): Row {
    const { card } = this.measures;
    if (session.measuresId !== card.id) {
      throw new PrivsdkError(`the session was measured by ${session.measuresId}, and the baseline by ${card.id}`);
    }
    if (this.task && session.task !== this.task) {
      throw new PrivsdkError(`the baseline is of ${this.task}, and the session of ${session.task}; keep one for each`);
    }
    return [
      ...card.measures.map(({ name }) => session.values[name] ?? null),
      ...card.conditions.map((name) => session.conditions[name] ?? null),
      session.secondsSpeech,
    ];
  }
}
