import { PrivsdkError } from "../core/errors.js";
import { SAMPLE_RATE } from "../core/windows.js";
import type { Convolver } from "./convolver.js";
import { Resampler } from "./resampler.js";

const MIN_RATE = 8000;
const MAX_RATE = 192_000;
// Float recordings may pass full scale, but not by 24 dB: such values are integers in disguise.
const MAX_PEAK = 16;
const CLIPPING_LEVEL = 0.999;
const CLIPPING_SHARE = 0.001;

/** Checks one mono recording, and brings it to 16 kHz. */
export class Converter {
  private readonly resampler: Resampler | undefined;
  private frames = 0;
  private clipped = 0;
  private lowest = Infinity;
  private highest = -Infinity;
  private atLowest = 0;
  private atHighest = 0;
  private flushed = false;

  constructor(
    readonly sampleRate: number,
    convolver: Convolver,
  ) {
    if (!Number.isInteger(sampleRate) || sampleRate < MIN_RATE || sampleRate > MAX_RATE) {
      throw new PrivsdkError(
        `a sample rate of ${sampleRate} Hz is not supported; give a whole number from ${MIN_RATE} to ${MAX_RATE}`,
      );
    }
    this.resampler = sampleRate === SAMPLE_RATE ? undefined : new Resampler(sampleRate, convolver);
  }

  get seconds(): number {
    return this.frames / this.sampleRate;
  }

  get hasSignal(): boolean {
    return this.highest > this.lowest;
  }

  /** A recording that was clipped and then made quieter has many samples at its own extremes. */
  get clippedShare(): number {
    const atExtremes = this.hasSignal ? this.atLowest + this.atHighest : this.frames;
    return Math.max(this.clipped, atExtremes) / Math.max(this.frames, 1);
  }

  get warnings(): string[] {
    const share = this.clipped / Math.max(this.frames, 1);
    if (share <= CLIPPING_SHARE) return [];
    return [`${(100 * share).toFixed(1)}% of the samples are clipped; lower the recording level`];
  }

  /** A refused chunk leaves the state as it was. */
  push(samples: Float32Array): Float32Array {
    if (this.flushed) throw new PrivsdkError("this stream was flushed; start a new one for the next recording");
    if (!(samples instanceof Float32Array)) {
      throw new PrivsdkError("the samples are not a Float32Array; give one channel of floats in -1..1");
    }
    let { lowest, highest, clipped, atLowest, atHighest } = this;
    for (let at = 0; at < samples.length; at++) {
      const sample = samples[at]!;
      const size = Math.abs(sample);
      if (!(size <= MAX_PEAK)) {
        throw new PrivsdkError(
          Number.isFinite(size)
            ? `the samples reach ${size}, like integers stored as floats; scale them to -1..1`
            : "the samples hold NaN or infinity; repair or remove them",
        );
      }
      if (size >= CLIPPING_LEVEL) clipped++;
      if (sample <= lowest) {
        atLowest = sample < lowest ? 1 : atLowest + 1;
        lowest = sample;
      }
      if (sample >= highest) {
        atHighest = sample > highest ? 1 : atHighest + 1;
        highest = sample;
      }
    }
    Object.assign(this, { lowest, highest, clipped, atLowest, atHighest });
    this.frames += samples.length;
    return this.resampler?.push(samples) ?? samples;
  }

  flush(): Float32Array {
    const rest = this.flushed ? undefined : this.resampler?.flush();
    this.flushed = true;
    return rest ?? new Float32Array();
  }
}
