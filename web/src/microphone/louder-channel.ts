/** Two microphones a few centimetres apart cancel parts of the spectrum, so one is followed and they are not averaged. */

/** 6 dB, as a ratio of variances. */
const CLEARLY_LOUDER = 10 ** 0.6;

/** It starts with the first channel, and moves only to one that is clearly louder, as sdk/privsdk/_audio/mixing.py does. */
export class LouderChannel {
  private followed = 0;

  /** Take the next hop of each channel. */
  choose(block: Float32Array[]): Float32Array {
    const powers = block.map(variance);
    const greatest = Math.max(...powers);
    if (greatest > CLEARLY_LOUDER * powers[this.followed]!) this.followed = powers.indexOf(greatest);
    return block[this.followed]!;
  }
}

function variance(samples: Float32Array): number {
  const mean = samples.reduce((sum, sample) => sum + sample, 0) / samples.length;
  return samples.reduce((sum, sample) => sum + (sample - mean) ** 2, 0) / samples.length;
}
