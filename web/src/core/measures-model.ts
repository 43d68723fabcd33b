/** The folder of the measures: their card and graphs. */

import * as z from "zod/mini";

import { type Bytes, hex, sha256 } from "./bytes.js";
import { PrivsdkError } from "./errors.js";
import { type Folder, readCard, readFile } from "./folder.js";

const CARD_VERSION = 2;

/** How one kind of task is measured. */
const task = z.object({
  kind: z.string(),
  graphs: z.array(z.string().check(z.regex(/^\w+$/))),
  inputs: z.record(z.string(), z.array(z.number())),
});

/** Version 1 has no table of kinds. */
const TASKS_OF_VERSION_1: TaskEntry[] = [
  { kind: "reading", graphs: ["frames"], inputs: { vowel: [0] } },
  { kind: "speech", graphs: ["frames"], inputs: { vowel: [0] } },
  { kind: "vowel", graphs: ["frames", "cycles"], inputs: { vowel: [1] } },
];

const card = z.object({
  format_version: z.int(),
  id: z.string(),
  hash: z.string(),
  measures: z.array(z.object({ name: z.string(), title: z.string(), log_offset: z.nullish(z.number()) })),
  tasks: z._default(z.array(task), []),
  conditions: z.array(z.string()),
  causes: z.array(z.string()),
  block_samples: z.int().check(z.gte(1)),
  min_samples: z.int(),
  statistics: z.int(),
  graphs: z.record(z.string(), z.string()),
});

export type MeasuresCard = z.infer<typeof card>;
export type TaskEntry = z.infer<typeof task>;

export interface MeasuresModel {
  card: MeasuresCard;
  graphs: Record<string, Bytes>;
}

export async function readMeasuresCard(folder: Folder): Promise<MeasuresCard> {
  const fields = await readCard(folder, "measures.json", card, CARD_VERSION);
  const hashes = Object.keys(fields.graphs)
    .sort()
    .map((file) => fields.graphs[file]);
  if (hex(await sha256(new TextEncoder().encode(hashes.join("")))) !== fields.hash) {
    throw new PrivsdkError("measures.json: does not match its own hash; copy the folder again");
  }
  return fields.format_version === 1 ? { ...fields, tasks: TASKS_OF_VERSION_1 } : fields;
}

export async function readMeasures(folder: Folder): Promise<MeasuresModel> {
  const fields = await readMeasuresCard(folder);
  const names = new Set([...fields.tasks.flatMap(({ graphs }) => graphs), "summary", "compare"]);
  const graphs = [...names].map(async (name) => {
    const bytes = await readFile(folder, `${name}.onnx`);
    if (hex(await sha256(bytes)) !== fields.graphs[`${name}.onnx`]) {
      throw new PrivsdkError(`${name}.onnx: does not match its hash in measures.json; copy the folder again`);
    }
    return [name, bytes] as const;
  });
  return { card: fields, graphs: Object.fromEntries(await Promise.all(graphs)) };
}

export function taskOf({ id, tasks }: MeasuresCard, kind: string): TaskEntry {
  const found = tasks.find((each) => each.kind === kind);
  if (found) return found;
  const kinds = tasks.map((each) => each.kind).join(", ");
  throw new PrivsdkError(`the task "${kind}" is not known to ${id}; give one of: ${kinds}`);
}
