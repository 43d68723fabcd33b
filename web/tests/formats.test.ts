/** Links and descriptions, from the fixtures that Python and Java also read. */

import { expect, test } from "vitest";

import { parseLink, StudyError } from "../src/index.js";
import { description } from "../src/study/server.js";
import { readLines, readText } from "./files.js";

const FIXTURES = "tests/sdk/device/fixtures";
const LINK = readText(`${FIXTURES}/version-1/link.txt`).trim();

function ofChange<Line>(name: string): Line[] {
  return ["change", "records-3"].flatMap((folder) => readLines<Line>(`${FIXTURES}/${folder}/${name}.jsonl`));
}

function isLink(text: string): boolean {
  try {
    return Boolean(parseLink(text));
  } catch (error) {
    expect(error).toBeInstanceOf(StudyError);
    return false;
  }
}

test.each(readLines<{ valid: boolean; from: string; to: string }>(`${FIXTURES}/version-1/link-changes.jsonl`))(
  "a link with $to for $from",
  ({ valid, from, to }) => expect(isLink(LINK.replace(from, to))).toBe(valid),
);

test.each(ofChange<{ valid: boolean; link: string }>("links"))("a link: $why", ({ valid, link }) =>
  expect(isLink(link)).toBe(valid),
);

test.each(ofChange<{ valid: boolean; description: unknown }>("descriptions"))("a description: $why", (line) =>
  expect(description.safeParse(line.description).success).toBe(line.valid),
);

test("a link is read as mail delivers it", () => {
  const wrapped = `${LINK.slice(0, 70)}\r\n  ${LINK.slice(70)}`;
  for (const text of [`<${wrapped}>.`, `“${LINK}”`, `${LINK}%3E`, LINK.replaceAll("&", "&amp;")]) {
    expect(parseLink(text)).toEqual(parseLink(LINK));
  }
});

test("a link that is cut anywhere is refused", () => {
  expect([...LINK].filter((_, length) => isLink(LINK.slice(0, length)))).toEqual([]);
});
