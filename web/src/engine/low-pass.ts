/** A long symmetric filter without delay, by fast convolution. Its blocks are fixed, however the input is chunked. */
export class LowPass {
  private readonly size: number;
  /** How many outputs one transform gives in each of its two parts. */
  private readonly step: number;
  private readonly cosines: Float64Array;
  private readonly sines: Float64Array;
  private readonly gains: Float64Array;
  // The real and the imaginary part each carry a block of their own.
  private readonly real: Float64Array;
  private readonly imaginary: Float64Array;
  private readonly held: Float32Array;
  private filled: number;

  /** `weight` gives the filter at each distance, up to `reach` samples. */
  constructor(
    private readonly reach: number,
    weight: (distance: number) => number,
  ) {
    const size = (this.size = 2 ** Math.ceil(Math.log2(6 * reach)));
    this.step = size - 2 * reach;
    this.cosines = Float64Array.from({ length: size / 2 }, (_, at) => Math.cos((2 * Math.PI * at) / size));
    this.sines = Float64Array.from({ length: size / 2 }, (_, at) => Math.sin((2 * Math.PI * at) / size));
    this.real = new Float64Array(size);
    this.imaginary = new Float64Array(size);
    for (let at = -reach; at <= reach; at++) this.real[(at + size) % size] = weight(at) / size;
    this.forward();
    this.gains = this.real.slice();
    this.held = new Float32Array(size + this.step);
    this.filled = reach;
  }

  push(samples: Float32Array): Float32Array {
    const { held, reach, step } = this;
    const blocks = Math.max(0, Math.floor((this.filled + samples.length - 2 * reach) / (2 * step)));
    const output = new Float32Array(blocks * 2 * step);
    let taken = 0;
    for (let block = 0; block < blocks; block++) {
      held.set(samples.subarray(taken, (taken += held.length - this.filled)), this.filled);
      this.filter(output.subarray(block * 2 * step));
      held.copyWithin(0, 2 * step);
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

  private filter(output: Float32Array): void {
    const { real, imaginary, gains, held, reach, size, step } = this;
    real.set(held.subarray(0, size));
    imaginary.set(held.subarray(step));
    this.forward();
    for (let at = 0; at < size; at++) {
      real[at]! *= gains[at]!;
      imaginary[at]! *= gains[at]!;
    }
    this.backward();
    output.set(real.subarray(reach, reach + step));
    output.set(imaginary.subarray(reach, reach + step), step);
  }

  /** A Fourier transform that leaves its bins in bit-reversed order, which is how `backward` takes them. */
  private forward(): void {
    const { real, imaginary, cosines, sines, size } = this;
    for (let half = size >> 1, stride = 1; half; half >>= 1, stride <<= 1) {
      for (let first = 0; first < half; first++) {
        const cosine = cosines[first * stride]!;
        const sine = sines[first * stride]!;
        for (let low = first, high = first + half; high < size; low += 2 * half, high += 2 * half) {
          const x = real[low]! - real[high]!;
          const y = imaginary[low]! - imaginary[high]!;
          real[low]! += real[high]!;
          imaginary[low]! += imaginary[high]!;
          real[high] = x * cosine + y * sine;
          imaginary[high] = y * cosine - x * sine;
        }
      }
    }
  }

  private backward(): void {
    const { real, imaginary, cosines, sines, size } = this;
    for (let half = 1, stride = size >> 1; stride; half <<= 1, stride >>= 1) {
      for (let first = 0; first < half; first++) {
        const cosine = cosines[first * stride]!;
        const sine = sines[first * stride]!;
        for (let low = first, high = first + half; high < size; low += 2 * half, high += 2 * half) {
          const x = real[high]! * cosine - imaginary[high]! * sine;
          const y = imaginary[high]! * cosine + real[high]! * sine;
          real[high] = real[low]! - x;
          imaginary[high] = imaginary[low]! - y;
          real[low]! += x;
          imaginary[low]! += y;
        }
      }
    }
  }
}
