/** The page's address is the participant's link. It stays there, so that a bookmark outlives the storage. */

import { type Link, parseLink } from "privsdk";

const JOINED = "&joined=1";

export const pageAddress = location.origin + location.pathname;

/** Throws if the address holds a link that is not whole. */
export function linkInAddress(): Link | undefined {
  return location.hash ? parseLink(pageAddress + location.hash) : undefined;
}

export function followsChange({ level }: Link): boolean {
  return level === "change" || level === "measures";
}

export function formatLink(link: Link): string {
  const { server, ...fields } = link;
  const entries = Object.entries({ v: followsChange(link) ? 2 : 1, ...fields });
  return `${server}/join#${new URLSearchParams(entries.map(([name, value]) => [name, String(value)]))}`;
}

/** If the storage goes, this is what tells a participant who comes back from one who is new. */
export function markJoined(link: Link): void {
  history.replaceState(history.state, "", new URL(formatLink(link)).hash + JOINED);
}

export function isMarkedJoined(): boolean {
  return location.hash.endsWith(JOINED);
}
