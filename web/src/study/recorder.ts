/** What each kind of study has to offer: the way from a task's audio to its records. */

import type { Unusable } from "../core/results.js";
import type { Stream } from "../remote.js";
import type { Study, Task } from "./server.js";
import type { Enrolment, Entry, TaskState } from "./store.js";

export type Missed = "no permission" | "microphone busy" | "paused";

export interface Made {
  records: object[];
  content: Entry["content"];
  reason: Unusable | Missed | null;
}

/** Makes a session's records, and updates the task's baseline in place. It runs while the device is locked. */
export type Maker = (enrolment: Enrolment, state: TaskState, now: Date) => Made | Promise<Made>;

export interface Recorder {
  /** Fetch the model that the study uses now, and start the runtime. */
  prepare(study: Study): Promise<unknown>;
  stream(study: Study, task: Task, sampleRate: number, redo: boolean): Promise<Stream<void, Maker>>;
  missed(reason: Missed): Maker;
}

/** Make a record version 3 if the study takes that, and otherwise leave out what that version adds. */
export function fitRecord(record: { reason?: string }, { record_versions: versions }: Study): object {
  if (versions?.includes(3)) return { ...record, format_version: 3 };
  const isNewReason = record.reason === "wrong task" || record.reason === "too noisy";
  return {
    ...record,
    redo: undefined,
    endpoints: undefined,
    reason: isNewReason ? "too little speech" : record.reason,
  };
}

/** Remember what `load` gives for each key, unless it fails. */
export function loadOnce<Key extends { hash: string }, Value>(load: (key: Key) => Promise<Value>) {
  const loaded = new Map<string, Promise<Value>>();
  return (key: Key): Promise<Value> => {
    if (!loaded.has(key.hash)) {
      const loading = load(key);
      loaded.set(key.hash, loading);
      loading.catch(() => loaded.delete(key.hash));
    }
    return loaded.get(key.hash)!;
  };
}
