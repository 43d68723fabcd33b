import loadPffft, { type Pffft } from "@echogarden/pffft-wasm/simd";

/** Addresses in PFFFT's memory. */
type Plan = Record<"setup" | "block" | "filter" | "product" | "work", number>;

let loaded: Promise<Convolver> | undefined;

/** Circular convolution of blocks whose size is a power of two. It keeps nothing between calls, so streams share it. */
export class Convolver {
  private readonly plans = new Map<number, Plan>();

  private constructor(private readonly pffft: Pffft) {}

  static load(): Promise<Convolver> {
    return (loaded ??= loadPffft().then(
      (pffft) => new Convolver(pffft),
      (error: unknown) => {
        loaded = undefined;
        throw error;
      },
    ));
  }

  /** Return a filter's spectrum, in the order that `convolve` takes it. */
  spectrum(filter: Float32Array): Float32Array {
    const { block } = this.transform(filter);
    return this.at(block, filter.length).slice();
  }

  /** The result lasts until the next call. */
  convolve(samples: Float32Array, spectrum: Float32Array): Float32Array {
    const size = samples.length;
    const { setup, block, filter, product, work } = this.transform(samples);
    this.at(filter, size).set(spectrum);
    this.at(product, size).fill(0);
    this.pffft._pffft_zconvolve_accumulate(setup, block, filter, product, 1 / size);
    this.pffft._pffft_transform(setup, product, block, work, 1);
    return this.at(block, size);
  }

  private transform(samples: Float32Array): Plan {
    const { pffft, plans } = this;
    const size = samples.length;
    if (!plans.has(size)) {
      const buffer = () => pffft._pffft_aligned_malloc(size * Float32Array.BYTES_PER_ELEMENT);
      const setup = pffft._pffft_new_setup(size, 0);
      plans.set(size, { setup, block: buffer(), filter: buffer(), product: buffer(), work: buffer() });
    }
    const plan = plans.get(size)!;
    this.at(plan.block, size).set(samples);
    pffft._pffft_transform(plan.setup, plan.block, plan.block, plan.work, 0);
    return plan;
  }

  private at(address: number, length: number): Float32Array {
    return new Float32Array(this.pffft.HEAPF32.buffer, address, length);
  }
}
