/** Runs on the audio thread, where it only gathers samples. It is loaded as it is, so it imports nothing. */

declare class AudioWorkletProcessor {
  readonly port: MessagePort;
}
declare function registerProcessor(name: string, processor: new (options: never) => AudioWorkletProcessor): void;

registerProcessor(
  "privsdk-microphone",
  class extends AudioWorkletProcessor {
    /** One array for each channel. */
    private readonly block: Float32Array[];
    private filled = 0;

    constructor({ processorOptions }: { processorOptions: { channels: number; frames: number } }) {
      super();
      const { channels, frames } = processorOptions;
      this.block = Array.from({ length: channels }, () => new Float32Array(frames));
    }

    process([channels = []]: Float32Array[][]): boolean {
      const { block } = this;
      const frames = channels[0]?.length ?? 0;
      for (let at = 0; at < frames; at++) {
        for (let channel = 0; channel < block.length; channel++) {
          block[channel]![this.filled] = channels[channel]?.[at] ?? 0;
        }
        if (++this.filled < block[0]!.length) continue;
        this.port.postMessage(block);
        this.filled = 0;
      }
      return true;
    }
  },
);

export {};
