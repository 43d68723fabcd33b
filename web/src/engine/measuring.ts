/** From samples to a session. The graphs hold the arithmetic; this only moves buffers. */

import { concatenate } from "../core/bytes.js";
import type { GraphName, MeasuresCard } from "../core/measures-model.js";
import { byName, type Session, type TaskKind, type Unusable } from "../core/results.js";
import type { Converter } from "./converter.js";
import type { Graph } from "./graph.js";
import { Turns } from "./turns.js";

export function vowelFlag(task: TaskKind): Float32Array {
  return Float32Array.of(Number(task === "vowel"));
}

export class Measuring {
  private readonly turns = new Turns();
  private pending = new Float32Array();
  private statistics: Float32Array;
  /** The statistics once the block that is held back has joined them whole. */
  private ahead: Float32Array | undefined;
  private session: Promise<Session> | undefined;

  constructor(
    private readonly card: MeasuresCard,
    private readonly graphs: Record<GraphName, Graph>,
    private readonly converter: Converter,
    private readonly task: TaskKind,
  ) {
    this.statistics = new Float32Array(card.statistics);
  }

  push(samples: Float32Array): Promise<void> {
    return this.turns.take(() => this.advance(this.converter.push(samples)));
  }

  flush(): Promise<Session> {
    return (this.session ??= this.turns.take(async () => {
      await this.advance(this.converter.flush());
      const isLongEnough = this.pending.length >= this.card.min_samples;
      if (isLongEnough) this.statistics = await this.analyse(this.pending);
      this.pending = new Float32Array();
      return this.summarise(isLongEnough);
    }));
  }

  /** One block is held back, so that the last is never a short one. Analysing it early shortens the wait at the end. */
  private async advance(fresh: Float32Array): Promise<void> {
    const size = this.card.block_samples;
    this.pending = concatenate(this.pending, fresh);
    while (this.pending.length >= (this.ahead ? 2 : 1.5) * size) {
      if (this.ahead)
        [this.statistics, this.ahead, this.pending] = [this.ahead, undefined, this.pending.subarray(size)];
      else this.ahead = await this.analyse(this.pending.subarray(0, size));
    }
  }

  private async analyse(samples: Float32Array): Promise<Float32Array> {
    const inputs = { samples, statistics: this.statistics, vowel: vowelFlag(this.task) };
    const { updated, periods } = await this.graphs.frames.run(inputs, ["updated", "periods"]);
    if (this.task !== "vowel") return updated;
    return (await this.graphs.cycles.run({ samples, periods, statistics: updated }, ["updated"])).updated;
  }

  private async summarise(isLongEnough: boolean): Promise<Session> {
    const { card, converter, statistics, task } = this;
    const { values, causes, conditions, seconds, cause } = await this.graphs.summary.run(
      { statistics, vowel: vowelFlag(task) },
      ["values", "causes", "conditions", "seconds", "cause"],
    );
    const names = card.measures.map(({ name }) => name);
    let reason = cause[0] ? (card.causes[cause[0]] as Unusable) : null;
    if (reason && !isLongEnough) reason = "too short";
    else if (reason && !converter.hasSignal) reason = "no signal";
    const absent = names.flatMap((name, at) =>
      causes[at] ? [[name, reason ?? card.causes[causes[at]]!] as const] : [],
    );
    return {
      task,
      values: byName(names, values),
      absent: Object.fromEntries(absent),
      reason,
      conditions: byName(card.conditions, conditions),
      secondsSpeech: seconds[0]!,
      secondsHeard: converter.seconds,
      warnings: converter.warnings,
      measuresId: card.id,
    };
  }
}
