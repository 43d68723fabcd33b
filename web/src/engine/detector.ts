/** Which windows hold speech. It follows sdk/privsdk/_audio/detector.py, which gives each constant's reason. */

import loadFvad, { type Fvad } from "@echogarden/fvad-wasm";

import type { DetectorSettings } from "../core/model.js";
import { SAMPLE_RATE, WINDOW_SAMPLES } from "../core/windows.js";

const FRAME_SAMPLES = 320;
const FRAMES = WINDOW_SAMPLES / FRAME_SAMPLES;
const MEMORY_WINDOWS = 32;
const BAND_FRAME_SAMPLES = 80;
const SILENT_POWER = 1e-12;
const TARGET_RMS = 0.125 * 32768;
const MIN_RISE = 5;
const MIN_VOWEL_POWER = 0.1;
const MIN_PERIODICITY = 0.4;
const MIN_LAG = 8;
const MAX_LAG = 70;

// Wherever Python computes in float32, so that both round alike.
const { fround } = Math;

let loaded: Promise<Fvad> | undefined;
const memory = new FinalizationRegistry<() => void>((free) => free());

/** Has state: make one for each recording, and show it every window in order. */
export class SpeechDetector {
  private readonly powers: number[] = [];
  private readonly quietestFrames: number[] = [];
  private readonly state: number;
  private readonly frame: number;

  private constructor(
    private readonly fvad: Fvad,
    private readonly settings: DetectorSettings,
  ) {
    const state = (this.state = fvad._fvad_new());
    const frame = (this.frame = fvad._malloc(2 * FRAME_SAMPLES));
    fvad._fvad_set_mode(state, settings.aggressiveness);
    fvad._fvad_set_sample_rate(state, SAMPLE_RATE);
    memory.register(this, () => {
      fvad._fvad_free(state);
      fvad._free(frame);
    });
  }

  static async create(settings: DetectorSettings): Promise<SpeechDetector> {
    return new SpeechDetector(await (loaded ??= loadFvad()), settings);
  }

  isSpeech(window: Float32Array): boolean {
    const band = speechBand(window);
    const framePowers = Array.from({ length: FRAMES }, (_, index) => {
      const frame = band.subarray(index * BAND_FRAME_SAMPLES, (index + 1) * BAND_FRAME_SAMPLES);
      return correlation(frame, 0, frame.length) / frame.length;
    });
    const power = mean(framePowers);
    const peak = Math.max(...remember(this.powers, power));
    const quietest = Math.min(...framePowers.filter((each) => each > SILENT_POWER));
    const floor = Math.min(...remember(this.quietestFrames, quietest));
    const share = this.speechShare(window, TARGET_RMS / Math.sqrt(Math.max(peak, SILENT_POWER)));
    const rises = Math.max(...framePowers) > MIN_RISE * floor;
    const isLoud = power > Math.max(MIN_VOWEL_POWER * peak, SILENT_POWER);
    return (rises && share >= this.settings.min_speech_share) || (isLoud && isPeriodic(band));
  }

  private speechShare(window: Float32Array, gain: number): number {
    const offset = fround(mean(window));
    const pcm = this.fvad.HEAP16.subarray(this.frame / 2, this.frame / 2 + FRAME_SAMPLES);
    let votes = 0;
    for (let start = 0; start < WINDOW_SAMPLES; start += FRAME_SAMPLES) {
      for (let at = 0; at < FRAME_SAMPLES; at++) {
        const scaled = fround(fround(window[start + at]! - offset) * fround(gain));
        pcm[at] = Math.max(-32768, Math.min(32767, scaled));
      }
      votes += this.fvad._fvad_process(this.state, this.frame, FRAME_SAMPLES);
    }
    return votes / FRAMES;
  }
}

function remember(recent: number[], value: number): number[] {
  if (recent.push(value) > MEMORY_WINDOWS) recent.shift();
  return recent;
}

function mean(values: Float32Array | number[]): number {
  let sum = 0;
  for (const value of values) sum += value;
  return sum / values.length;
}

/** At 4 kHz. Sums of four samples remove hiss, and their differences remove rumble. */
function speechBand(window: Float32Array): Float32Array {
  const sums = new Float32Array(window.length / 4);
  window.forEach((sample, at) => (sums[at >> 2]! += sample));
  return sums.map((sum, at) => (at ? sum - sums[at - 1]! : 0));
}

function correlation(values: Float32Array, lag: number, length: number): number {
  let sum = 0;
  for (let at = 0; at < length; at++) sum += values[at]! * values[at + lag]!;
  return sum;
}

function isPeriodic(band: Float32Array): boolean {
  const byLag = Array.from({ length: MAX_LAG + 1 }, (_, lag) => correlation(band, lag, band.length - MAX_LAG));
  const isHum = Math.min(...byLag.slice(0, MIN_LAG + 1)) >= 0;
  return !isHum && Math.max(...byLag.slice(MIN_LAG)) > MIN_PERIODICITY * byLag[0]!;
}
