/** Joining, new links, agreeing and leaving. */

import { expect, test } from "vitest";

import { describeStudy, Device, isUnsealed } from "../../src/index.js";
import { withDatabase } from "../../src/study/store.js";
import {
  LINK,
  NEWER,
  OLDER,
  record,
  refusal,
  replaced,
  server,
  states,
  STUDY,
  TASK,
  useFakeStudy,
  WITH_FORM,
  withQueue,
} from "./fake-study.js";

useFakeStudy();

test("a withdrawal deletes the voiceprint at once, and finishes when the server is back", async () => {
  const device = await Device.join(LINK);
  await record(device);
  server.isOnline = false;
  await expect(device.withdraw()).rejects.toMatchObject({ reason: "unavailable" });
  const status = await device.status();
  expect([status.isWithdrawing, status.entries, status.of(TASK).filled]).toEqual([true, [], 0]);
  await expect(record(device)).rejects.toMatchObject({ reason: "withdrawn" });
  server.isOnline = true;
  await expect(device.upload()).rejects.toMatchObject({ reason: "withdrawn" });
  expect([server.stored, await Device.list()]).toEqual([[], []]);
});

test("a withdrawal by the study deletes that participant's data, and no other's", async () => {
  const device = await withQueue(1);
  const other = await Device.join({ ...LINK, participant: "c".repeat(32) });
  await other.miss(TASK, "microphone busy");
  server.replies = [refusal(410, "withdrawn")];
  await expect(device.upload()).rejects.toMatchObject({ reason: "withdrawn" });
  expect((await Device.list()).map(({ participant }) => participant)).toEqual([other.participant]);
  expect(await withDatabase((database) => database.count("records"))).toBe(1);
});

test("a new link keeps the baseline, and cannot change the level", async () => {
  await record(await Device.join(LINK));
  server.study = { ...STUDY, baseline_sessions: 9 };
  const status = await (await Device.join({ ...LINK, token: "u".repeat(43) })).status();
  expect([status.link.token[0], status.of(TASK).filled, status.of(TASK).needed]).toEqual(["u", 1, 3]);
  await expect(Device.join({ ...LINK, level: "measures" })).rejects.toThrow("contradicts");
});

test("a new link that is opened with no signal is kept, and an old bookmark does not displace it", async () => {
  const device = await withQueue(1);
  server.refusals = { [LINK.token]: replaced, [OLDER.token]: replaced };
  await expect(device.upload()).rejects.toMatchObject({ reason: "replaced" });
  server.isOnline = false;
  for (const link of [NEWER, OLDER]) expect(await device.renew(link)).toBe("waiting");
  expect(await device.renew(LINK)).toBe("current");
  expect((await device.status()).newLink).toMatchObject({ needsConsent: false });
  server.isOnline = true;
  await (await Device.list())[0]!.upload();
  expect(await device.status()).toMatchObject({ link: NEWER, newLink: undefined, entries: [{ state: "sent" }] });
  expect(await device.renew(LINK)).toBe("outdated");
  expect(await device.status()).toMatchObject({ link: NEWER, newLink: undefined });
});

test("a link for a new consent form sends nothing until it is agreed to", async () => {
  const device = await withQueue(1);
  const link = { ...NEWER, consent: "2" };
  server.refusals = { [LINK.token]: replaced };
  expect(await device.renew(link)).toBe("needs consent");
  await expect(device.upload()).rejects.toMatchObject({ reason: "replaced" });
  expect([server.stored, (await device.status()).newLink]).toEqual([[], { link, needsConsent: true }]);
  await (await Device.join(link)).upload();
  expect([server.stored.length, (await device.status()).newLink]).toEqual([1, undefined]);
});

test("another link of someone who has withdrawn clears them, unless it names another server", async () => {
  const device = await withQueue(1);
  server.refusals = { [NEWER.token]: refusal(410, "withdrawn") };
  await expect(device.renew({ ...NEWER, server: `${LINK.server}/other` })).rejects.toThrow("contradicts");
  expect(await states(device)).toEqual(["waiting"]);
  await expect(device.renew(NEWER)).rejects.toMatchObject({ reason: "withdrawn" });
  expect(await Device.list()).toEqual([]);
});

test("a model that is not sealed is known from the link, or for an older link from the study", async () => {
  expect([isUnsealed(LINK, STUDY), isUnsealed({ ...LINK, unsealed: "1" }, STUDY)]).toEqual([false, true]);
  server.study = { ...STUDY, unsealed: true };
  expect(isUnsealed(LINK, await describeStudy(LINK))).toBe(true);
});

test("noise, another model and a closed study are refused", async () => {
  await expect(Device.join({ ...LINK, epsilon: 1 })).rejects.toMatchObject({ reason: "needs ledger" });
  const other = await Device.join({ ...LINK, participant: "c".repeat(32), hash: "0".repeat(64) });
  await expect(other.prepare()).rejects.toThrow("not the link's");
  expect(await withDatabase((database) => database.count("files"))).toBe(0);
  const device = await Device.join(LINK);
  server.study = { ...STUDY, closed: true };
  await device.upload();
  await expect(record(device)).rejects.toMatchObject({ reason: "closed" });
});

test("the study learns whether its form was shown, and the form outlasts a new one that is declined", async () => {
  server.study = WITH_FORM;
  await Device.join(LINK);
  const device = await Device.join(LINK, { shownForm: "We ask." });
  expect(server.agreements.map(({ with_text }) => with_text)).toEqual([false, true]);
  server.study = { ...STUDY, consent: { version: "2", text: "We ask more." } };
  server.refusals = { [LINK.token]: replaced };
  await Device.stop({ ...NEWER, consent: "2" });
  expect(await device.status()).toMatchObject({ stop: "told", consent: { version: "1", text: "We ask." } });
  expect(server.agreements).toHaveLength(2);
});

test("a new link with other endpoints is asked about, even under the same form", async () => {
  const device = await Device.join(LINK);
  expect(await device.renew({ ...NEWER, endpoints: `pitch:${TASK.name}` })).toBe("needs consent");
});
