import { NOTHING } from "../core/bytes.js";
import type { Convolver } from "./convolver.js";

/** A long symmetric filter without delay, by fast convolution. Its blocks are fixed, however the input is chunked. */
export class LowPass {
  /** How many outputs one block gives. */
  private readonly step: number;
  private readonly spectrum: Float32Array;
  private readonly held: Float32Array;
  private filled: number;

  /** `weight` gives the filter at each distance, up to `reach` samples. */
  constructor(
    private readonly convolver: Convolver,
    private readonly reach: number,
    weight: (distance: number) => number,
  ) {
    const size = 2 ** Math.ceil(Math.log2(12 * reach));
    this.step = size - 2 * reach;
    const filter = new Float32Array(size);
    for (let at = -reach; at <= reach; at++) filter[(at + size) % size] = weight(at);
    this.spectrum = convolver.spectrum(filter);
    this.held = new Float32Array(size);
    this.filled = reach;
  }

  push(samples: Float32Array): Float32Array {
    const { held, reach, step } = this;
    const blocks = Math.max(0, Math.floor((this.filled + samples.length - 2 * reach) / step));
    const output = blocks ? new Float32Array(blocks * step) : NOTHING;
    let taken = 0;
    for (let block = 0; block < blocks; block++) {
      held.set(samples.subarray(taken, (taken += held.length - this.filled)), this.filled);
      output.set(this.convolver.convolve(held, this.spectrum).subarray(reach, reach + step), block * step);
      held.copyWithin(0, step);
      this.filled = 2 * reach;
    }
    held.set(taken ? samples.subarray(taken) : samples, this.filled);
    this.filled += samples.length - taken;
    return output;
  }

  flush(): Float32Array {
    const owed = this.filled - this.reach;
    return this.push(new Float32Array(2 * this.held.length)).subarray(0, owed);
  }
}
