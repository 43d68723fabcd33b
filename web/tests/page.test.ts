/** The page's logic that needs no browser. */

import { readdirSync } from "node:fs";
import { join } from "node:path";

import { expect, test, vi } from "vitest";

import { calendarFile } from "../page/calendar.js";
import { RoomCheck } from "../page/room.js";
import english from "../page/strings/en.json";
import { givesKnownAnswer } from "../src/engine/known-answer.js";
import { checkRuntime } from "../src/index.js";
import { readText, seeded } from "./files.js";

test.each([
  ["good", 0.001, 0.1],
  ["good", 0.00002, 0.002],
  ["noisy", 0.05, 0.1],
  ["noisy", 0.001, 0.001],
  ["loud", 0.001, 3],
  ["silent", 0, 0],
])("a room is %s with noise of %f and a voice of %f", (verdict, room, voice) => {
  const random = seeded(1);
  const chunk = (size: number) =>
    new Float32Array(4096).map(() => Math.max(-1, Math.min(1, 0.01 + size * (2 * random() - 1))));
  const check = new RoomCheck();
  for (let at = 0; at < 30; at++) {
    // A tap at the start, and pauses between the words.
    check.hear("room", chunk(at ? room : 30 * room));
    check.hear("voice", chunk(at % 3 ? room : voice));
  }
  expect(check.verdict).toBe(verdict);
});

test("the calendar has one event for each interval, in short, escaped lines", () => {
  const title = `Sprache; täglich, ${"ü".repeat(80)}`;
  const firstDays = new Map([
    [2, "2026-03-02"],
    [7, "2026-03-05"],
  ]);
  const file = calendarFile({ firstDays, lastDay: null, time: "09:30", title, text: "a\nb", id: "x" }, new Date(0));
  expect(Math.max(...file.split("\r\n").map((line) => Buffer.byteLength(line)))).toBeLessThanOrEqual(75);
  expect(file.replaceAll("\r\n ", "").split("\r\n")).toEqual(
    expect.arrayContaining([
      "DTSTAMP:19700101T000000Z",
      "DTSTART:20260302T093000",
      "DTSTART:20260305T093000",
      "RRULE:FREQ=DAILY;INTERVAL=7",
      `SUMMARY:Sprache\\; täglich\\, ${"ü".repeat(80)}`,
      "DESCRIPTION:a\\nb",
    ]),
  );
});

test("the calendar ends with the study, and a second file replaces the first", () => {
  const reminders = { firstDays: new Map([[1, "2026-03-02"]]), time: "09:30", title: "a", text: "b", id: "x" };
  const files = ["2026-03-01T10:00Z", "2026-03-01T10:00Z", "2026-03-01T10:01Z"].map((now) =>
    calendarFile({ ...reminders, lastDay: "2026-03-31" }, new Date(now)),
  );
  expect(files[0]).toContain("RRULE:FREQ=DAILY;INTERVAL=1;UNTIL=20260331T235959\r\n");
  const sequences = files.map((file) => Number(/SEQUENCE:(\d+)/.exec(file)![1]));
  expect(sequences.map((sequence) => sequence - sequences[0]!)).toEqual([0, 1, 60]);
});

test("the known answer is given, and a runtime that is slightly wrong is caught", async () => {
  expect(await checkRuntime()).toBe(true);
  const tanh = Math.tanh;
  const wrong = vi.spyOn(Math, "tanh").mockImplementation((value) => tanh(value) * 1.001);
  expect(await givesKnownAnswer()).toBe(false);
  wrong.mockRestore();
});

test("every translation has every string, with the same placeholders", () => {
  const placeholders = (strings: Record<string, string>) =>
    Object.keys(english)
      .filter((key) => !key.endsWith(".one"))
      .map((key) => [key, strings[key] && new Set(strings[key].match(/\{\w+\}/g))]);
  for (const file of readdirSync(join(import.meta.dirname, "../page/strings"))) {
    const strings = JSON.parse(readText(`web/page/strings/${file}`)) as Record<string, string>;
    expect(placeholders(strings), file).toEqual(placeholders(english));
  }
});
