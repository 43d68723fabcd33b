/** The check of the microphone and the room. A phone's gain is unknown, so it goes by ratios. */

const MIN_VOICE_OVER_ROOM_DB = 15;
const CLIPPING_LEVEL = 0.999;
const MAX_CLIPPED_SHARE = 0.001;
const SILENCE_DB = -100;
const METER_RANGE_DB = 60;

export type Verdict = "good" | "noisy" | "loud" | "silent";

/** Below full scale, without any constant offset. */
export function decibels(chunk: Float32Array): number {
  const mean = chunk.reduce((sum, sample) => sum + sample, 0) / chunk.length;
  const power = chunk.reduce((sum, sample) => sum + (sample - mean) ** 2, 0) / chunk.length;
  return Math.max(SILENCE_DB, 10 * Math.log10(power));
}

/** From 0 to 1. Unprocessed speech is quiet, so the meter is full at 10 dB below full scale. */
export function meterLevel(chunk: Float32Array): number {
  return Math.min(1, Math.max(0, 1 + (decibels(chunk) + 10) / METER_RANGE_DB));
}

/** Keeps each chunk's level, and none of its sound. */
export class RoomCheck {
  private readonly levels = { room: [] as number[], voice: [] as number[] };
  private samples = 0;
  private clipped = 0;

  hear(part: "room" | "voice", chunk: Float32Array): void {
    this.levels[part].push(decibels(chunk));
    if (part === "room") return;
    this.samples += chunk.length;
    this.clipped += chunk.filter((sample) => Math.abs(sample) >= CLIPPING_LEVEL).length;
  }

  get verdict(): Verdict {
    // The room's lower quartile leaves out a tap, or a screen reader's voice.
    const [room, voice] = [quantile(this.levels.room, 0.25), quantile(this.levels.voice, 0.9)];
    if (voice <= SILENCE_DB) return "silent";
    if (this.clipped > MAX_CLIPPED_SHARE * this.samples) return "loud";
    return voice - room < MIN_VOICE_OVER_ROOM_DB ? "noisy" : "good";
  }
}

function quantile(values: number[], share: number): number {
  return [...values].sort((a, b) => a - b)[Math.floor(share * values.length)] ?? SILENCE_DB;
}
