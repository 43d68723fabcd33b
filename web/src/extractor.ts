import { PrivsdkError } from "./core/errors.js";
import type { Folder } from "./core/folder.js";
import { type Card, type Model, readModel } from "./core/model.js";
import { type Features, joinFeatures, type Meta } from "./core/results.js";
import { SAMPLE_RATE } from "./core/windows.js";
import { engine, remoteStream, type Stream } from "./remote.js";

/** Turns speech into vectors with one model. */
export class Extractor {
  private constructor(
    private readonly model: Model,
    private readonly vad: Meta["vad"],
  ) {}

  /** `vad: "off"` keeps every window. */
  static async load(folder: Folder, { vad = "auto" }: { vad?: Meta["vad"] } = {}): Promise<Extractor> {
    if (!["auto", "off"].includes(vad)) throw new PrivsdkError(`vad "${vad}" is not known; give "auto" or "off"`);
    const extractor = new Extractor(await readModel(folder), vad);
    // So that the runtime starts, or fails, now and not at the first speech.
    await extractor.stream(SAMPLE_RATE);
    return extractor;
  }

  /** @internal */
  get card(): Card {
    return this.model.card;
  }

  async extract(samples: Float32Array, sampleRate: number): Promise<Features> {
    const stream = await this.stream(sampleRate);
    return joinFeatures([await stream.push(samples)], await stream.flush());
  }

  /** Each `push` gives the windows that its chunk completed. `flush` drops a last partial window. */
  stream(sampleRate: number): Promise<Stream<Features, Features>> {
    return remoteStream(engine().extraction(this.model, sampleRate, this.vad));
  }
}
