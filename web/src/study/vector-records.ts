/** Records of version 1, which hold vectors. docs/reference/records.md specifies them. */

import { base64, randomId } from "../core/bytes.js";
import type { Card } from "../core/model.js";
import type { Features } from "../core/results.js";
import { HOP_SECONDS } from "../core/windows.js";

const MAX_ROWS = 5120;
const MAX_DATA_BYTES = 600_000;
const LONGEST_GAP = 255;
const DAY_SECONDS = 86_400;

export type VectorLevel = "ordered" | "unordered" | "pooled";
type Row = number[];

export class VectorRecords {
  private readonly bits: number;

  /** `random` only rounds. Ids never come from it. */
  constructor(
    private readonly card: Card,
    private readonly level: VectorLevel,
    private readonly task: string,
    private readonly now: Date,
    private readonly random = Math.random,
  ) {
    this.bits = card.sealing ? (card.sealing.levels - 1).toString(2).length : 32;
  }

  missing(reason: string): object {
    return this.record(0, { reason });
  }

  /** `features` holds at least the card's `min_windows`. */
  of({ vectors, starts }: Pick<Features, "vectors" | "starts">): object[] {
    const rows = vectors.map((vector) => this.rowOf(vector));
    const most = Math.min(MAX_ROWS, Math.floor((8 * MAX_DATA_BYTES) / (this.bits * rows[0]!.length)));
    if (this.level === "ordered") return this.ordered(rows, starts, most);
    // Round the count down, as an exact one would help to identify the speaker.
    let count = this.card.health.min_windows;
    while (2 * count <= rows.length) count *= 2;
    const isPooled = this.level === "pooled";
    const kept = isPooled ? [this.mean(rows, count)] : this.thin(rows, Math.min(count, most));
    return [this.record(count, { vectors: pack(kept, isPooled ? 32 : this.bits) })];
  }

  /** The numbers of a sealed model's levels, or any other model's vector as it is. */
  private rowOf(vector: Float32Array): Row {
    const { sealing } = this.card;
    if (!sealing) return [...vector];
    return sealing.basis.map((axis) => {
      const coefficient = axis.reduce((sum, weight, at) => sum + weight * vector[at]!, 0);
      return Math.round(coefficient / sealing.step + (sealing.levels - 1) / 2);
    });
  }

  private ordered(rows: Row[], starts: number[], most: number): object[] {
    const gaps = Uint8Array.from(starts, (start, at) =>
      at ? Math.min(LONGEST_GAP, Math.round((start - starts[at - 1]!) / HOP_SECONDS) - 1) : 0,
    );
    const parts = Math.ceil(rows.length / most);
    const edge = (part: number) => part * Math.floor(rows.length / parts) + Math.min(part, rows.length % parts);
    return Array.from({ length: parts }, (_, part) => {
      const [from, to] = [edge(part), edge(part + 1)];
      return this.record(to - from, {
        vectors: pack(rows.slice(from, to), this.bits),
        gaps: base64(gaps.slice(from, to)),
      });
    });
  }

  /** Sort the rows and keep `count`, evenly spaced, which keeps their distribution. */
  private thin(rows: Row[], count: number): Row[] {
    const sorted = [...rows].sort((a, b) => a.map((value, at) => value - b[at]!).find(Boolean) ?? 0);
    const offset = Math.floor(this.random() * rows.length);
    return Array.from({ length: count }, (_, at) => sorted[Math.floor((at * rows.length + offset) / count)]!);
  }

  private mean(rows: Row[], count: number): Row {
    const { sealing } = this.card;
    return rows[0]!.map((_, column) => {
      const total = rows.reduce((sum, row) => sum + row[column]!, 0);
      if (!sealing) return total / rows.length;
      // Round the sum at random. The exact mean is a fraction that would reveal the number of windows.
      const rounded = Math.floor((total * count) / rows.length + this.random()) / count;
      return (rounded - (sealing.levels - 1) / 2) * sealing.step;
    });
  }

  private record(windows: number, content: object): object {
    return {
      format_version: 1,
      id: randomId(),
      model_id: this.card.id,
      model_hash: this.card.hash,
      period_start: Math.floor(this.now.getTime() / 1000 / DAY_SECONDS) * DAY_SECONDS,
      period_hours: 24,
      level: this.level,
      task: this.task,
      speech_seconds: Number((windows * HOP_SECONDS).toFixed(2)),
      ...content,
    };
  }
}

/** Row after row, most significant bit first. 32 bits mean floats. */
function pack(rows: Row[], bits: number): object {
  const values = rows.flat();
  const data = new Uint8Array(Math.ceil((values.length * bits) / 8));
  const view = new DataView(data.buffer);
  values.forEach((value, index) => {
    if (bits === 32) return view.setFloat32(4 * index, value);
    for (let bit = 0, at = index * bits; bit < bits; bit++, at++) {
      data[at >> 3]! |= ((value >> (bits - 1 - bit)) & 1) << (7 - (at % 8));
    }
  });
  const encoding = bits === 32 ? "float32" : `uint${bits}`;
  return { encoding, rows: rows.length, width: rows[0]!.length, data: base64(data) };
}
