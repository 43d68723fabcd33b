declare module "@echogarden/pffft-wasm/simd" {
  /** Fourier transforms. Its functions take and give addresses in its own memory. */
  export interface Pffft {
    HEAPF32: Float32Array;
    _pffft_aligned_malloc(bytes: number): number;
    _pffft_new_setup(size: number, isComplex: 0 | 1): number;
    _pffft_transform(setup: number, input: number, output: number, work: number, isBackward: 0 | 1): void;
    _pffft_zconvolve_accumulate(setup: number, first: number, second: number, sum: number, scale: number): void;
  }
  export default function load(): Promise<Pffft>;
}
