import { concatenate, NOTHING } from "../core/bytes.js";
import { SAMPLE_RATE } from "../core/windows.js";
import type { Convolver } from "./convolver.js";
import { LowPass } from "./low-pass.js";

// Python resamples with soxr. These three are fitted to its impulse response, as in the Java library.
/** Where the gain is one half, as a share of the lower Nyquist frequency. */
const CUTOFF = 0.9568718;
/** The kernel's reach to either side, in periods of the lower rate. */
const REACH = 96.8335;
const BETA = 13.04;
/** Rates whose ratio needs more phases than this interpolate between neighbouring ones. */
const MAX_PHASES = 640;
/** From twice the output's rate, the long filter runs apart. What it lets through needs only this reach to interpolate. */
const SHORT_REACH = 9;

/** Any rate to 16 kHz with a Kaiser-windowed sinc, without delay, however the input is chunked. */
export class Resampler {
  private readonly lowPass: LowPass | undefined;
  private readonly reach: number;
  private readonly phases: number;
  /** Row p weighs the inputs around an output that falls p / phases after an input. */
  private readonly kernel: Float32Array[];
  private history: Float32Array;
  /** The index in the input of `history[0]`. Before the input there are zeros. */
  private first: number;
  private received = 0;
  private produced = 0;

  constructor(
    private readonly rate: number,
    convolver: Convolver,
  ) {
    const scale = Math.min(1, SAMPLE_RATE / rate);
    const longReach = Math.ceil(REACH / scale);
    const long = (distance: number) => scale * windowedSinc(distance * scale, CUTOFF, REACH);
    this.lowPass = rate >= 2 * SAMPLE_RATE ? new LowPass(convolver, longReach, long) : undefined;
    // At a multiple of the output's rate, each output falls on an input.
    const reach = !this.lowPass ? longReach : rate % SAMPLE_RATE ? SHORT_REACH : 1;
    const weight = this.lowPass ? (distance: number) => windowedSinc(distance, 1, SHORT_REACH) : long;
    const phases = Math.min(MAX_PHASES, SAMPLE_RATE / greatestCommonDivisor(rate, SAMPLE_RATE));
    this.kernel = Array.from({ length: phases + 1 }, (_, phase) =>
      new Float32Array(2 * reach).map((_, tap) => weight(tap - reach + 1 - phase / phases)),
    );
    this.reach = reach;
    this.phases = phases;
    this.history = new Float32Array(reach);
    this.first = -reach;
  }

  push(given: Float32Array): Float32Array {
    const samples = this.lowPass?.push(given) ?? given;
    if (!samples.length) return samples;
    this.received += samples.length;
    // An output needs the inputs up to `reach` after it.
    const complete = Math.max(0, this.received - this.reach);
    return this.produce(samples, Math.ceil((complete * SAMPLE_RATE) / this.rate));
  }

  flush(): Float32Array {
    const rest = this.lowPass?.flush() ?? NOTHING;
    this.received += rest.length;
    const padded = concatenate(rest, new Float32Array(this.reach));
    return this.produce(padded, Math.round((this.received * SAMPLE_RATE) / this.rate));
  }

  private produce(samples: Float32Array, total: number): Float32Array {
    const history = concatenate(this.history, samples);
    const output = new Float32Array(total - this.produced);
    const { kernel, phases, rate } = this;
    let start = this.startOfNext();
    // How far the output falls after an input, in 1 / SAMPLE_RATE of their distance. `| 0` keeps the sums in integers.
    let offset = ((this.produced * rate) % SAMPLE_RATE) | 0;
    for (let index = 0; index < output.length; index++) {
      const phase = ((offset * phases) / SAMPLE_RATE) | 0;
      const beyond = offset * phases - phase * SAMPLE_RATE;
      let value = weigh(kernel[phase]!, history, start);
      if (beyond) value += (beyond / SAMPLE_RATE) * (weigh(kernel[phase + 1]!, history, start) - value);
      output[index] = value;
      start += ((offset + rate) / SAMPLE_RATE) | 0;
      offset = (offset + rate) % SAMPLE_RATE;
    }
    this.produced = total;
    const spent = Math.min(start, history.length);
    this.history = history.slice(spent);
    this.first += spent;
    return output;
  }

  private startOfNext(): number {
    return Math.floor((this.produced * this.rate) / SAMPLE_RATE) - this.reach + 1 - this.first;
  }
}

function weigh(taps: Float32Array, history: Float32Array, start: number): number {
  // Two sums, so that each addition need not wait for the one before.
  let even = 0;
  let odd = 0;
  for (let tap = 0; tap < taps.length; tap += 2) {
    even += taps[tap]! * history[start + tap]!;
    odd += taps[tap + 1]! * history[start + tap + 1]!;
  }
  return even + odd;
}

function windowedSinc(periods: number, cutoff: number, reach: number): number {
  if (Math.abs(periods) >= reach) return 0;
  const sinc = periods ? Math.sin(Math.PI * cutoff * periods) / (Math.PI * periods) : cutoff;
  return (sinc * bessel(BETA * Math.sqrt(1 - (periods / reach) ** 2))) / bessel(BETA);
}

/** The modified Bessel function of order 0, by its power series. */
function bessel(x: number): number {
  let sum = 1;
  for (let k = 1, term = 1; term > 1e-12 * sum; k++) {
    term *= (x * x) / (4 * k * k);
    sum += term;
  }
  return sum;
}

function greatestCommonDivisor(a: number, b: number): number {
  return b ? greatestCommonDivisor(b, a % b) : a;
}
