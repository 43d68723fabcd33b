/** From samples to a session. The graphs hold the arithmetic; this only moves buffers. */

import type { MeasuresCard, TaskEntry } from "../core/measures-model.js";
import { byName, type Session, type Unusable } from "../core/results.js";
import type { Converter } from "./converter.js";
import { type Graph, type Pool, valuesOf } from "./graph.js";
import { Turns } from "./turns.js";

export function inputsOf(task: TaskEntry): Pool {
  return Object.fromEntries(Object.entries(task.inputs).map(([name, values]) => [name, Float32Array.from(values)]));
}

export class Measuring {
  private readonly turns = new Turns();
  /** One block is held back, so that the last is never a short one. */
  private readonly pending: Float32Array;
  private filled = 0;
  /** The named tensors that the task's graphs read and add to. */
  private pool: Pool;
  /** The pool once the block that is held back has joined it whole. Making it early shortens the wait at the end. */
  private ahead: Pool | undefined;
  private session: Promise<Session> | undefined;

  constructor(
    private readonly card: MeasuresCard,
    private readonly graphs: Record<string, Graph>,
    private readonly converter: Converter,
    private readonly task: TaskEntry,
    prompted: boolean,
  ) {
    this.pending = new Float32Array(2 * card.block_samples);
    const statistics = new Float32Array(card.statistics);
    this.pool = { ...inputsOf(task), statistics, prompted: Float32Array.of(Number(prompted)) };
  }

  push(samples: Float32Array): Promise<void> {
    return this.turns.take(() => this.advance(this.converter.push(samples)));
  }

  flush(): Promise<Session> {
    return (this.session ??= this.turns.take(async () => {
      await this.advance(this.converter.flush());
      const isLongEnough = this.filled >= this.card.min_samples;
      if (isLongEnough) this.pool = await this.analyse(this.filled);
      this.pending.fill(0);
      return this.summarise(isLongEnough);
    }));
  }

  private async advance(fresh: Float32Array): Promise<void> {
    const size = this.card.block_samples;
    for (let at = 0; at < fresh.length;) {
      const part = fresh.subarray(at, at + 2 * size - this.filled);
      this.pending.set(part, this.filled);
      this.filled += part.length;
      at += part.length;
      if (this.filled >= 1.5 * size) this.ahead ??= await this.analyse(size);
      if (this.filled < 2 * size) continue;
      [this.pool, this.ahead, this.filled] = [this.ahead!, undefined, size];
      this.pending.copyWithin(0, size);
    }
  }

  private async analyse(length: number): Promise<Pool> {
    const samples = this.pending.subarray(0, length);
    let pool = this.pool;
    for (const name of this.task.graphs) {
      const { updated, ...outputs } = await this.graphs[name]!.runAll({ ...pool, samples });
      pool = { ...pool, ...outputs, ...(updated && { statistics: updated }) };
    }
    return pool;
  }

  private async summarise(isLongEnough: boolean): Promise<Session> {
    const { card, converter } = this;
    const summary = await this.graphs.summary!.runAll({
      ...this.pool,
      clipped: Float32Array.of(converter.clippedShare),
    });
    const [causes, cause] = [valuesOf(summary.causes), valuesOf(summary.cause)[0]];
    const names = card.measures.map(({ name }) => name);
    let reason = cause ? (card.causes[cause] as Unusable) : null;
    if (reason && !isLongEnough) reason = "too short";
    else if (reason && !converter.hasSignal) reason = "no signal";
    const absent = names.flatMap((name, at) =>
      causes[at] ? [[name, reason ?? card.causes[causes[at]]!] as const] : [],
    );
    return {
      task: this.task.kind,
      values: byName(names, valuesOf(summary.values)),
      absent: Object.fromEntries(absent),
      reason,
      conditions: byName(card.conditions, valuesOf(summary.conditions)),
      secondsSpeech: valuesOf(summary.seconds)[0]!,
      secondsHeard: converter.seconds,
      warnings: converter.warnings,
      measuresId: card.id,
    };
  }
}
