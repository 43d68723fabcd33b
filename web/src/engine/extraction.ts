/** The one path from samples to vectors. */

import { PrivsdkError } from "../core/errors.js";
import { type Card, DIMENSIONS } from "../core/model.js";
import { type Features, type Meta, TOO_NOISY } from "../core/results.js";
import { HOP_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES } from "../core/windows.js";
import { Background } from "./background.js";
import type { Converter } from "./converter.js";
import { SpeechDetector } from "./detector.js";
import type { Graph } from "./graph.js";
import { Turns } from "./turns.js";

const OUTPUTS = ["vectors", "speech", "levels"] as const;

export class Extraction {
  private readonly turns = new Turns();
  private readonly window = new Float32Array(WINDOW_SAMPLES);
  private filled = 0;
  private seen = 0;
  private kept = 0;
  private readonly background: Background | undefined;

  private constructor(
    private readonly card: Card,
    private readonly graph: Graph,
    private readonly converter: Converter,
    private readonly vad: Meta["vad"],
    private readonly detector: SpeechDetector | undefined,
  ) {
    const { min_snr_db: minSnrDb } = card.detector;
    this.background = minSnrDb == null ? undefined : new Background(minSnrDb);
  }

  /** With `vad` off, every window is kept. */
  static async create(card: Card, graph: Graph, converter: Converter, vad: Meta["vad"]): Promise<Extraction> {
    const needsWebRtc = vad === "auto" && !card.detector.graph_only;
    const detector = needsWebRtc ? await SpeechDetector.create(card.detector) : undefined;
    return new Extraction(card, graph, converter, vad, detector);
  }

  push(samples: Float32Array): Promise<Features> {
    return this.turns.take(() => this.advance(this.converter.push(samples)));
  }

  flush(): Promise<Features> {
    return this.turns.take(() => this.advance(this.converter.flush()));
  }

  private async advance(fresh: Float32Array): Promise<Features> {
    const vectors = [];
    const starts = [];
    for (let at = 0; at < fresh.length;) {
      const part = fresh.subarray(at, at + WINDOW_SAMPLES - this.filled);
      this.window.set(part, this.filled);
      this.filled += part.length;
      at += part.length;
      if (this.filled < WINDOW_SAMPLES) break;
      const vector = await this.embed(this.window.slice());
      if (vector) {
        vectors.push(vector);
        starts.push((this.seen * HOP_SAMPLES) / SAMPLE_RATE);
      }
      this.window.copyWithin(0, HOP_SAMPLES);
      this.filled -= HOP_SAMPLES;
      this.seen++;
    }
    this.kept += vectors.length;
    return { vectors, starts, meta: this.meta() };
  }

  /** Return the window's vector, unless it is not speech. */
  private async embed(window: Float32Array): Promise<Float32Array | undefined> {
    if (this.detector?.isSpeech(window) === false) return undefined;
    const threshold = this.card.detector.learned_threshold;
    const { vectors, speech, levels } = await this.graph.run(
      { samples: { values: window, shape: [1, WINDOW_SAMPLES] } },
      OUTPUTS.slice(0, threshold == null ? 1 : this.background ? 3 : 2),
    );
    if (vectors.length !== DIMENSIONS || !vectors.every(Number.isFinite)) {
      throw new PrivsdkError(`${this.card.id}: did not return ${DIMENSIONS} finite numbers; export it again`);
    }
    const isSpeech = threshold == null || speech[0]! >= threshold;
    this.background?.add(levels, isSpeech);
    return isSpeech || this.vad === "off" ? vectors : undefined;
  }

  private meta(): Meta {
    const { card, converter, kept, seen } = this;
    const lack = converter.hasSignal ? "no speech" : "no signal";
    const { warnings } = converter;
    if (converter.seconds && !converter.hasSignal) {
      warnings.push("every sample is the same; the microphone may be muted or in use");
    }
    if (this.background?.isTooNoisy) warnings.push(TOO_NOISY);
    return {
      modelId: card.id,
      modelHash: card.hash,
      vad: this.vad,
      windows: kept,
      secondsHeard: converter.seconds,
      secondsSpeech: (kept * HOP_SAMPLES) / SAMPLE_RATE,
      reason: kept ? null : seen ? lack : "too short",
      warnings,
    };
  }
}
