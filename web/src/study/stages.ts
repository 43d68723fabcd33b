/** A study of change begins with its link's measures, and may move to newer ones. */

import { type MeasuresCard, readMeasures, readMeasuresCard } from "../core/measures-model.js";
import { followsChange, type Link } from "./link.js";
import { loadPinned, type Pin, pinnedFolder, requirePinned } from "./models.js";
import { fetchModelFile, fetchStudy, type Options, type Study, type Task } from "./server.js";

/** Ask the study what it is. This enrols nobody and stores nothing, so it comes before consent. */
export async function describeStudy(link: Link, options: Options = {}): Promise<Study> {
  const card = (pin: Pin) => readMeasuresCard((file) => fetchModelFile(link, pin.model, file, options));
  return atLatestStage(link, await fetchStudy(link, options), card);
}

/** The same for a device. It makes a move only once it holds the new measures whole, so that it works offline. */
export async function describeForDevice(link: Link, options: Options): Promise<Study> {
  const card = async (pin: Pin) =>
    pin.hash === link.hash
      ? readMeasuresCard(pinnedFolder(link, pin, options))
      : (await loadPinned(link, pin, options, readMeasures)).card;
  return atLatestStage(link, await fetchStudy(link, options), card);
}

/** The latest first. A study with noise never moves. */
export function stagesOf(link: Link, { moves, tasks }: Study): (Pin & { tasks: Task[] })[] {
  return [{ model: link.model, hash: link.hash, tasks }, ...(link.epsilon ? [] : (moves ?? []))].reverse();
}

/** The model that new sessions are made with. */
export function currentPin({ model, hash }: Link, study: Study): Pin {
  return study.measures ?? { model, hash };
}

async function atLatestStage(link: Link, study: Study, read: (pin: Pin) => Promise<MeasuresCard>): Promise<Study> {
  for (const { tasks, ...pin } of followsChange(link) ? stagesOf(link, study) : []) {
    const card = await read(pin)
      .then((found) => requirePinned(found, pin))
      .catch(() => undefined);
    if (!card) continue;
    const titles = Object.fromEntries(card.measures.map(({ name, title }) => [name, title]));
    const known = tasks.filter((task) => card.tasks.some(({ kind }) => kind === task.kind));
    return { ...study, tasks: known, measures: { ...pin, titles } };
  }
  return study;
}
