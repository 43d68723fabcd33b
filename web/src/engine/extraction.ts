/** The one path from samples to vectors. */

import { concatenate } from "../core/bytes.js";
import { PrivsdkError } from "../core/errors.js";
import { type Card, DIMENSIONS, HOP_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES } from "../core/model.js";
import type { Features, Meta } from "../core/results.js";
import type { Converter } from "./converter.js";
import type { SpeechDetector } from "./detector.js";
import type { Graph } from "./graph.js";
import { Turns } from "./turns.js";

export class Extraction {
  private readonly turns = new Turns();
  private pending = new Float32Array();
  private seen = 0;
  private kept = 0;

  /** Without a detector, every window is kept. */
  constructor(
    private readonly card: Card,
    private readonly graph: Graph,
    private readonly converter: Converter,
    private readonly detector: SpeechDetector | undefined,
  ) {}

  push(samples: Float32Array): Promise<Features> {
    return this.turns.take(() => this.advance(this.converter.push(samples)));
  }

  flush(): Promise<Features> {
    return this.turns.take(() => this.advance(this.converter.flush()));
  }

  private async advance(fresh: Float32Array): Promise<Features> {
    const samples = concatenate(this.pending, fresh);
    const vectors = [];
    const starts = [];
    let at = 0;
    for (; at + WINDOW_SAMPLES <= samples.length; at += HOP_SAMPLES, this.seen++) {
      const vector = await this.embed(samples.subarray(at, at + WINDOW_SAMPLES));
      if (!vector) continue;
      vectors.push(vector);
      starts.push((this.seen * HOP_SAMPLES) / SAMPLE_RATE);
    }
    this.pending = samples.slice(at);
    this.kept += vectors.length;
    return { vectors, starts, meta: this.meta() };
  }

  /** Return the window's vector, unless it is not speech. */
  private async embed(window: Float32Array): Promise<Float32Array | undefined> {
    if (this.detector?.isSpeech(window) === false) return undefined;
    const threshold = this.detector && this.card.detector.learned_threshold;
    const { vectors, speech } = await this.graph.run(
      { samples: { values: window, shape: [1, WINDOW_SAMPLES] } },
      threshold == null ? ["vectors"] : ["vectors", "speech"],
    );
    if (vectors.length !== DIMENSIONS || !vectors.every(Number.isFinite)) {
      throw new PrivsdkError(`${this.card.id}: did not return ${DIMENSIONS} finite numbers; export it again`);
    }
    return threshold == null || speech[0]! >= threshold ? vectors : undefined;
  }

  private meta(): Meta {
    const { card, converter, kept, seen } = this;
    const lack = converter.hasSignal ? "no speech" : "no signal";
    const { warnings } = converter;
    if (converter.seconds && !converter.hasSignal) {
      warnings.push("every sample is the same; the microphone may be muted or in use");
    }
    return {
      modelId: card.id,
      modelHash: card.hash,
      vad: this.detector ? "auto" : "off",
      windows: kept,
      secondsHeard: converter.seconds,
      secondsSpeech: (kept * HOP_SAMPLES) / SAMPLE_RATE,
      reason: kept ? null : seen ? lack : "too short",
      warnings,
    };
  }
}
