/** Links and descriptions, from the fixtures that Python and Java also read. */

import { expect, test } from "vitest";

import { parseLink, StudyError } from "../src/index.js";
import { description } from "../src/study/server.js";
import { readLines, readText } from "./files.js";

const FIXTURES = "tests/sdk/device/fixtures";
const LINK = readText(`${FIXTURES}/version-1/link.txt`).trim();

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

test.each(readLines<{ valid: boolean; link: string }>(`${FIXTURES}/change/links.jsonl`))(
  "a link: $why",
  ({ valid, link }) => expect(isLink(link)).toBe(valid),
);

test.each(readLines<{ valid: boolean; description: unknown }>(`${FIXTURES}/change/descriptions.jsonl`))(
  "a description: $why",
  (line) => expect(description.safeParse(line.description).success).toBe(line.valid),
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
