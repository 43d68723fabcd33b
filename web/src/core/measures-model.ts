/** The folder of the measures: their card and graphs. */

import * as z from "zod/mini";

import { type Bytes, hex, sha256 } from "./bytes.js";
import { PrivsdkError } from "./errors.js";
import { type Folder, readCard, readFile } from "./folder.js";

const GRAPHS = ["frames", "cycles", "summary", "compare"] as const;

const card = z.object({
  id: z.string(),
  hash: z.string(),
  measures: z.array(z.object({ name: z.string(), title: z.string(), unit: z.string() })),
  conditions: z.array(z.string()),
  causes: z.array(z.string()),
  block_samples: z.int().check(z.gte(1)),
  min_samples: z.int(),
  statistics: z.int(),
  graphs: z.record(z.string(), z.string()),
});

export type MeasuresCard = z.infer<typeof card>;
export type GraphName = (typeof GRAPHS)[number];

export interface MeasuresModel {
  card: MeasuresCard;
  graphs: Record<GraphName, Bytes>;
}

export async function readMeasures(folder: Folder): Promise<MeasuresModel> {
  const fields = await readCard(folder, "measures.json", card);
  const hashes = Object.keys(fields.graphs)
    .sort()
    .map((file) => fields.graphs[file]);
  if (hex(await sha256(new TextEncoder().encode(hashes.join("")))) !== fields.hash) {
    throw new PrivsdkError("measures.json: does not match its own hash; copy the folder again");
  }
  const graphs = GRAPHS.map(async (name) => {
    const bytes = await readFile(folder, `${name}.onnx`);
    if (hex(await sha256(bytes)) !== fields.graphs[`${name}.onnx`]) {
      throw new PrivsdkError(`${name}.onnx: does not match its hash in measures.json; copy the folder again`);
    }
    return [name, bytes] as const;
  });
  return { card: fields, graphs: Object.fromEntries(await Promise.all(graphs)) as MeasuresModel["graphs"] };
}
