/** What a browser keeps, in IndexedDB. It holds no audio. A change of shape needs a new version and an upgrade. */

import { type DBSchema, type IDBPDatabase, openDB } from "idb";

import type { SavedBaseline } from "../baseline.js";
import type { Bytes } from "../core/bytes.js";
import { PrivsdkError } from "../core/errors.js";
import { StudyError } from "./errors.js";
import type { Link } from "./link.js";
import type { DeviceState, Study } from "./server.js";

const VERSION = 3;

/** One record, as the participant may see it. */
export interface Entry {
  day: string;
  task: string;
  /** What it holds: the baseline's progress, the change, absolute measures, vectors, or why there is none. */
  content: "progress" | "change" | "measures" | "vectors" | "reason";
  state: "waiting" | "sent" | "refused";
}

export interface TaskState {
  name: string;
  /** The last day with a usable session. */
  lastDay?: string;
  baseline?: SavedBaseline;
  /** The days whose sessions are in the baseline. */
  baselineDays: string[];
  /** What the study has been told of why there was no recording, on the last day with such a reason. */
  missed?: { day: string; reasons: string[] };
}

/** A link that was opened, and is not in use yet. */
export interface NewLink {
  link: Link;
  /** True once the server has accepted it, if it is for another version of the consent form. */
  needsConsent: boolean;
}

/** What the participant agreed to here. `text` is null unless they were shown it. */
export interface Agreement {
  version: string;
  text: string | null;
  agreed_at: string;
  isTold: boolean;
}

/** Whether the study knows that the participant has stopped. With "untold", they must tell it themselves. */
export type Stop = "pending" | "told" | "untold";

export interface Enrolment {
  link: Link;
  /** Offline, nothing tells a newer link from an old bookmark, so all are kept. The last opened is first. */
  newLinks: NewLink[];
  study: Study;
  tasks: TaskState[];
  /** How many records were made for each day. */
  counts: Record<string, number>;
  state: DeviceState;
  agreement?: Agreement | undefined;
  stop?: Stop | undefined;
  isWithdrawing: boolean;
  /** Until then, in milliseconds since 1970, the server asked to be left alone. */
  notBefore: number;
}

export interface StoredRecord extends Entry {
  participant: string;
  /** Emptied once it is sent. */
  json: string;
}

interface Schema extends DBSchema {
  enrolments: { key: string; value: Enrolment };
  records: { key: number; value: StoredRecord; indexes: { participant: string } };
  /** The files of models, by the model's hash and the file's name. */
  files: { key: [string, string]; value: Bytes };
}

export type Database = IDBPDatabase<Schema>;

/** Each use opens the database anew, because Safari drops the connections of a page that slept. */
export async function withDatabase<T>(use: (database: Database) => Promise<T>): Promise<T> {
  if (!globalThis.indexedDB) throw new PrivsdkError("a Device keeps its records in IndexedDB; use it in a browser");
  const database = await openDB<Schema>("privsdk", VERSION, {
    upgrade(older, version, _, transaction) {
      if (version < 1) {
        older.createObjectStore("enrolments", { keyPath: "link.participant" });
        older.createObjectStore("records", { autoIncrement: true }).createIndex("participant", "participant");
        older.createObjectStore("files");
      }
      const enrolments = transaction.objectStore("enrolments");
      // Version 3 only adds fields. An older page must not open it, as it would record after a stop.
      // A failure aborts the upgrade, and so the opening.
      if (version < 2) void enrolments.getAll().then((all) => all.map((each) => enrolments.put(toVersion2(each))));
    },
  });
  try {
    return await use(database);
  } finally {
    database.close();
  }
}

/** Version 1 knew only the last of a baseline's days. */
function toVersion2(enrolment: Enrolment): Enrolment {
  const tasks = enrolment.tasks.map((task) => ({ ...task, baselineDays: task.lastDay ? [task.lastDay] : [] }));
  return { ...enrolment, tasks, newLinks: [] };
}

export function readRecords(participant: string): Promise<[number, StoredRecord][]> {
  return withDatabase(async (database) => {
    const index = database.transaction("records").store.index("participant");
    const [keys, records] = await Promise.all([index.getAllKeys(participant), index.getAll(participant)]);
    return keys.map((key, at) => [key, records[at]!]);
  });
}

export interface Edit {
  /** Null deletes it. */
  enrolment?: Enrolment | null;
  add?: StoredRecord[];
  replace?: [number, StoredRecord][];
  remove?: number[];
}

/** All of it reaches the disk, or none. */
export function commit(participant: string, { enrolment, add = [], replace = [], remove = [] }: Edit): Promise<void> {
  return withDatabase(async (database) => {
    const transaction = database.transaction(["enrolments", "records"], "readwrite", { durability: "strict" });
    const [enrolments, records] = [transaction.objectStore("enrolments"), transaction.objectStore("records")];
    await Promise.all([
      enrolment === null ? enrolments.delete(participant) : enrolment && enrolments.put(enrolment),
      ...add.map((record) => records.add(record)),
      ...replace.map(([key, record]) => records.put(record, key)),
      ...remove.map((key) => records.delete(key)),
      transaction.done,
    ]);
  });
}

export async function readEnrolment(participant: string): Promise<Enrolment> {
  const enrolment = await withDatabase((database) => database.get("enrolments", participant));
  if (!enrolment) throw new StudyError("forgotten", "this browser no longer holds the study; join again with the link");
  return enrolment;
}

export function erase(participant: string, rest: (enrolment: Enrolment) => Enrolment | null): Promise<void> {
  return edit(participant, async (enrolment) => ({
    enrolment: rest(enrolment),
    remove: (await readRecords(participant)).map(([key]) => key),
  }));
}

/** Delete the baselines and what is unsent. The link stays, to withdraw with. */
export function stopHere(participant: string, stop: Stop): Promise<void> {
  return erase(participant, (held) => ({ ...held, tasks: [], counts: {}, stop: held.stop === "told" ? "told" : stop }));
}

/** Read, decide and write, while no other tab does. */
export function edit(participant: string, decide: (enrolment: Enrolment) => Edit | Promise<Edit>): Promise<void> {
  return locked(participant, "state", async () => commit(participant, await decide(await readEnrolment(participant))));
}

export async function locked(participant: string, name: "state" | "network", step: () => Promise<void>): Promise<void> {
  await navigator.locks.request(`privsdk ${name} ${participant}`, step);
}
