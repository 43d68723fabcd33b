import { openFile } from "#platform";
import type * as z from "zod/mini";

import type { Bytes } from "./bytes.js";
import { PrivsdkError } from "./errors.js";

/** A model folder: its address, in Node also its path, or a function that gives each of its files by name. */
export type Folder = string | URL | ((file: string) => Promise<Bytes>);

export function readFile(folder: Folder, file: string): Promise<Bytes> {
  return typeof folder === "function" ? folder(file) : readAddress(`${String(folder).replace(/\/$/, "")}/${file}`);
}

export async function readAddress(address: string): Promise<Bytes> {
  const response = await openFile(address).catch(() => undefined);
  if (!response?.ok) {
    throw new PrivsdkError(
      `${address}: cannot be read (${response?.status ?? "not found, or no answer"}); check the address`,
    );
  }
  return new Uint8Array(await response.arrayBuffer());
}

/** Read JSON whose `format_version` is at most `newest`. `source` names it in errors. */
export function parseVersioned<T>(text: string, schema: z.ZodMiniType<T>, source: string, newest = 1): T {
  let fields: unknown;
  try {
    fields = JSON.parse(text);
  } catch {
    throw new PrivsdkError(`${source}: is not JSON; copy it again`);
  }
  if (((fields as { format_version?: number } | null)?.format_version ?? 1) > newest) {
    throw new PrivsdkError(`${source}: its format version is newer than ${newest}; upgrade privsdk`);
  }
  const { data, error } = schema.safeParse(fields);
  if (error) throw new PrivsdkError(`${source}: ${fieldOf(error)} is missing or invalid; copy it again`);
  return data;
}

export function fieldOf(error: z.core.$ZodError): string {
  return error.issues[0]?.path.join(".") || "its content";
}

export async function readCard<T>(folder: Folder, file: string, schema: z.ZodMiniType<T>, newest = 1): Promise<T> {
  return parseVersioned(new TextDecoder().decode(await readFile(folder, file)), schema, file, newest);
}
