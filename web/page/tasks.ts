import type { Link, Status, Study, Task } from "privsdk";

import { followsChange } from "./address.js";
import { isKey, language, t } from "./text.js";

// The names that the Android app gives the same two tasks.
const READING = "read aloud";
const VOWEL = "sustained vowel";

/** After so many tries that could not be used, the page suggests a rest. */
export const TRIES_BEFORE_REST = 2;

/** A study of vectors sets no tasks, and gets two daily ones. */
export function tasksOf(link: Link, study: Study): Task[] {
  if (study.tasks.length || followsChange(link)) return study.tasks;
  return [
    { name: READING, kind: "reading", prompt: t("task.readingPrompt"), language, every_days: 1, seconds: 12 },
    { name: VOWEL, kind: "vowel", prompt: t("task.vowelPrompt"), language, every_days: 1, seconds: 6 },
  ];
}

export function isStillAsked({ last_day }: Study, day: string): boolean {
  return !last_day || day <= last_day;
}

/** For each interval in days, the next day on which a task is due. */
export function nextDays(status: Status): Map<number, string> {
  const tasks = status.study.closed || status.stop ? [] : tasksOf(status.link, status.study);
  const days = tasks.map((task) => [task.every_days, status.of(task).dueDay] as const);
  // Of two entries for one interval, the map keeps the later, which is the earlier day.
  return new Map(days.filter(([, day]) => isStillAsked(status.study, day)).sort(([, a], [, b]) => b.localeCompare(a)));
}

/** A task that is named after its kind has a title in the page's language. Any other name is shown as it is. */
export function titleOf(name: string, study: Study): string {
  const isKind = study.tasks.some((task) => task.name === name && task.kind === name);
  const key = name === READING ? "task.reading" : name === VOWEL ? "task.vowel" : isKind ? `task.${name}` : "";
  return isKey(key) ? t(key) : name;
}

const UNFINISHED = "privsdk unfinished";

/** It outlives a reload, and the browser discarding the tab. */
export function noteUnfinished(isRecording: boolean): void {
  if (isRecording) sessionStorage.setItem(UNFINISHED, "1");
  else sessionStorage.removeItem(UNFINISHED);
}

export function wasUnfinished(): boolean {
  return sessionStorage.getItem(UNFINISHED) !== null;
}
