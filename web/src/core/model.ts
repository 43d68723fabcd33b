/** A model folder, as docs/reference/formats.md specifies it. */

import * as z from "zod/mini";

import { type Bytes, hex, sha256 } from "./bytes.js";
import { PrivsdkError } from "./errors.js";
import { type Folder, readCard, readFile } from "./folder.js";

export const DIMENSIONS = 896;

const CARD_VERSION = 2;
const DEFAULTS = { aggressiveness: 2, min_speech_share: 0.5 };

const detector = z.object({
  aggressiveness: z._default(z.int().check(z.gte(0), z.lte(3)), DEFAULTS.aggressiveness),
  min_speech_share: z._default(z.number(), DEFAULTS.min_speech_share),
  learned_threshold: z.nullish(z.number()),
  graph_only: z.optional(z.boolean()),
  min_snr_db: z.nullish(z.number()),
});

const card = z.object({
  id: z.string(),
  hash: z.string(),
  detector: z._default(detector, DEFAULTS),
  health: z.object({ min_windows: z.int().check(z.gte(1)) }),
  sealing: z.nullish(
    z.object({ rank: z.int(), step: z.number(), levels: z.int(), basis: z.array(z.array(z.number())) }),
  ),
});

export type Card = z.infer<typeof card>;
export type DetectorSettings = Card["detector"];

export interface Model {
  card: Card;
  graph: Bytes;
}

/** Return the card and the extractor's graph, checked against the card's hash. */
export async function readModel(folder: Folder): Promise<Model> {
  const fields = await readCard(folder, "model.json", card, CARD_VERSION);
  const [graph, head] = await Promise.all([readFile(folder, "extractor.onnx"), readFile(folder, "head.onnx")]);
  const settings = new TextEncoder().encode(hashedSettings(fields.detector));
  const digests = await Promise.all([graph, head, settings].map(sha256));
  if (hex(await sha256(Uint8Array.from(digests.flatMap((digest) => [...digest])))) !== fields.hash) {
    throw new PrivsdkError(`${fields.id}: its files do not match the hash in model.json; copy the model again`);
  }
  return { card: fields, graph };
}

/** The settings that differ from their defaults, as Python's `json.dumps` writes them. */
export function hashedSettings(settings: DetectorSettings): string {
  const { aggressiveness, learned_threshold: threshold, min_snr_db: snr, min_speech_share: share } = settings;
  const entries = [
    aggressiveness !== DEFAULTS.aggressiveness && `"aggressiveness":${aggressiveness}`,
    settings.graph_only && `"graph_only":true`,
    threshold != null && `"learned_threshold":${pythonFloat(threshold)}`,
    snr != null && `"min_snr_db":${pythonFloat(snr)}`,
    share !== DEFAULTS.min_speech_share && `"min_speech_share":${pythonFloat(share)}`,
  ];
  return `{${entries.filter(Boolean).join(",")}}`;
}

function pythonFloat(value: number): string {
  if (Number.isInteger(value)) return value.toFixed(1);
  return Math.abs(value) < 1e-4 ? value.toExponential().replace(/-(\d)$/, "-0$1") : String(value);
}
