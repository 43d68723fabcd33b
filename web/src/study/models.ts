/** A study's model comes from its server once, and is kept if it is the one that the study pins. */

import type { Bytes } from "../core/bytes.js";
import type { Folder } from "../core/folder.js";
import { StudyError } from "./errors.js";
import type { Link } from "./link.js";
import { fetchModelFile, type Options } from "./server.js";
import { withDatabase } from "./store.js";

export interface Pin {
  model: string;
  hash: string;
}

interface Card {
  id: string;
  hash: string;
}

/** It notes in `fetched` what this browser had not kept. */
export function pinnedFolder(link: Link, pin: Pin, options: Options, fetched = new Map<string, Bytes>()): Folder {
  return async (file) => {
    const kept = await withDatabase((database) => database.get("files", [pin.hash, file]));
    return kept ?? fetched.set(file, await fetchModelFile(link, pin.model, file, options)).get(file)!;
  };
}

export async function loadPinned<Loaded extends { card: Card }>(
  link: Link,
  pin: Pin,
  options: Options,
  load: (folder: Folder) => Promise<Loaded>,
): Promise<Loaded> {
  const fetched = new Map<string, Bytes>();
  const loaded = await load(pinnedFolder(link, pin, options, fetched));
  requirePinned(loaded.card, pin);
  for (const [file, bytes] of fetched) await withDatabase((database) => database.put("files", bytes, [pin.hash, file]));
  return loaded;
}

export function requirePinned<Found extends Card>(card: Found, { model, hash }: Pin): Found {
  if (card.id !== model || card.hash !== hash) {
    throw new StudyError("refused", `the server's model is not the link's ${model}; ask the study for a new link`);
  }
  return card;
}
