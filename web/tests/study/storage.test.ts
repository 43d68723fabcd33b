/** What each earlier version stored in IndexedDB. */

import { expect, test } from "vitest";

import { Device } from "../../src/index.js";
import { type Enrolment, type StoredRecord, withDatabase } from "../../src/study/store.js";
import { readText } from "../files.js";
import { NEWER, record, server, states, TASK, useFakeStudy, WITH_FORM } from "./fake-study.js";

useFakeStudy();

async function restore(version: number): Promise<Device> {
  const dump = JSON.parse(readText(`web/tests/fixtures/version-${version}/indexeddb.json`)) as {
    enrolments: Enrolment[];
    records: StoredRecord[];
  };
  const opening = indexedDB.open("privsdk", version);
  opening.onupgradeneeded = ({ target }) => {
    const old = (target as IDBOpenDBRequest).result;
    old.createObjectStore("files");
    old.createObjectStore("enrolments", { keyPath: "link.participant" }).add(dump.enrolments[0]);
    const records = old.createObjectStore("records", { autoIncrement: true });
    records.createIndex("participant", "participant");
    dump.records.forEach((each) => records.add(each));
  };
  await new Promise((resolve) => (opening.onsuccess = resolve));
  opening.result.close();
  return (await Device.list())[0]!;
}

test("what version 1 stored opens whole", async () => {
  const device = await restore(1);
  expect((await device.status()).of(TASK)).toMatchObject({ isDue: false, dueDay: "2026-03-04", filled: 2, needed: 3 });
  await device.upload();
  expect(server.stored).toMatchObject([{ order: 1, progress: { filled: 2, needed: 3 } }]);
  expect(await states(device)).toEqual(["sent", "sent"]);
  expect((await withDatabase((database) => database.getAll("enrolments")))[0]!.tasks[0]!.baselineDays).toEqual([
    "2026-03-02",
  ]);
});

test("what version 2 stored opens whole", async () => {
  const device = await restore(2);
  expect((await device.status()).newLink).toEqual({ link: NEWER, needsConsent: false });
  await device.miss(TASK, "paused");
  await record(device);
  await device.upload();
  expect(server.stored).toMatchObject([{ progress: { filled: 1 } }, { reason: "paused" }, { progress: { filled: 1 } }]);
});

test("what version 3 stored opens whole", async () => {
  server.study = WITH_FORM;
  const device = await restore(3);
  expect((await device.status()).consent).toMatchObject({ version: "1", text: "We ask." });
  await device.upload();
  expect(server.agreements).toEqual([{ version: "1", with_text: true, agreed_at: "2026-03-01T11:30:00Z" }]);
  expect(server.stored).toMatchObject([{ format_version: 3 }, { redo: true, progress: { filled: 1 } }]);
});
