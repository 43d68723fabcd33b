/** The records that wait for the server. */

import { StudyError } from "./errors.js";
import type { Link } from "./link.js";
import { type Options, postRecords } from "./server.js";
import { edit, type Enrolment, readRecords, type StoredRecord } from "./store.js";

const MAX_WAITING = 2000;
const MAX_BYTES = 50_000_000;
const REMEMBERED_SENT = 100;
const BATCH_RECORDS = 100;
const BATCH_BYTES = 1_000_000;

export async function requireRoom(participant: string, more: StoredRecord[]): Promise<void> {
  const records = (await readRecords(participant)).map(([, record]) => record);
  const waiting = records.filter(({ state }) => state === "waiting");
  const bytes = [...waiting, ...more].reduce((sum, { json }) => sum + json.length, 0);
  if (waiting.length >= MAX_WAITING || bytes > MAX_BYTES) {
    throw new StudyError("queue full", "the queue has no room for this; upload what is waiting first");
  }
}

export async function sendQueue(
  participant: string,
  link: Link,
  state: Enrolment["state"],
  options: Options,
): Promise<void> {
  for (let most = BATCH_RECORDS, hasContact = false; ;) {
    let bytes = 0;
    const batch = (await readRecords(participant))
      .filter(([, record]) => record.state === "waiting")
      .filter(([, { json }], at) => at < most && ((bytes += json.length) <= BATCH_BYTES || at === 0));
    if (!batch.length && hasContact) return;
    const texts = batch.map(([, { json }]) => json);
    const answer = await postRecords(link, texts, state, options).catch((error: StudyError) => {
      // A closed study refuses a heartbeat. That is no error, as no record was waiting.
      if (error.reason !== "closed" || batch.length) throw error;
      return "stored" as const;
    });
    if (answer === "stored") {
      await settle(participant, batch, { state: "sent", json: "" });
      hasContact = true;
    } else if (answer === "too large" && batch.length > 1) {
      most = batch.length >> 1;
    } else {
      const refused = batch.filter((_, at) => answer === "too large" || answer.includes(at));
      await settle(participant, refused, { state: "refused" });
    }
  }
}

function settle(participant: string, batch: [number, StoredRecord][], fields: Partial<StoredRecord>): Promise<void> {
  return edit(participant, async ({ isWithdrawing, stop }) => {
    if (isWithdrawing || stop) return {};
    const sent = (await readRecords(participant)).filter(([, { state }]) => state === "sent");
    const replace = batch.map(([key, record]): [number, StoredRecord] => [key, { ...record, ...fields }]);
    const known = [...sent, ...replace.filter(([, { state }]) => state === "sent")];
    return { replace, remove: known.slice(0, -REMEMBERED_SENT).map(([key]) => key) };
  });
}
