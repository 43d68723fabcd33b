/** Runs on the audio thread, where it only gathers samples. It is loaded as it is, so it imports nothing. */

declare class AudioWorkletProcessor {
  readonly port: MessagePort;
}
declare function registerProcessor(name: string, processor: typeof AudioWorkletProcessor): void;

const CHUNK_SAMPLES = 4096;

registerProcessor(
  "privsdk-microphone",
  class extends AudioWorkletProcessor {
    private readonly chunk = new Float32Array(CHUNK_SAMPLES);
    private filled = 0;

    process(inputs: Float32Array[][]): boolean {
      const channels = inputs[0] ?? [];
      const frames = channels[0]?.length ?? 0;
      for (let at = 0; at < frames; at++) {
        this.chunk[this.filled++] = channels[0]![at]!;
        if (this.filled < CHUNK_SAMPLES) continue;
        this.port.postMessage(this.chunk);
        this.filled = 0;
      }
      return true;
    }
  },
);

export {};
