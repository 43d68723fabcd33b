import type { Folder } from "./core/folder.js";
import { type MeasuresCard, type MeasuresModel, readMeasures, taskOf } from "./core/measures-model.js";
import type { Session, TaskKind } from "./core/results.js";
import { SAMPLE_RATE } from "./core/windows.js";
import { engine, remoteStream, type Stream } from "./remote.js";

interface Options {
  task?: TaskKind;
  /** Unless the person was asked to speak, a silence of over 10 s is no pause. */
  prompted?: boolean;
}

/** Turns a recording into named measures, such as pitch and speech rate. */
export class Measures {
  private constructor(
    /** @internal */
    readonly model: MeasuresModel,
  ) {}

  static async load(folder: Folder): Promise<Measures> {
    const measures = new Measures(await readMeasures(folder));
    // So that the runtime starts, or fails, now and not at the first speech.
    await measures.stream(SAMPLE_RATE);
    return measures;
  }

  /** @internal */
  get card(): MeasuresCard {
    return this.model.card;
  }

  /** The kinds of task that these measures know. */
  get kinds(): TaskKind[] {
    return this.card.tasks.map(({ kind }) => kind);
  }

  async measure(samples: Float32Array, sampleRate: number, options: Options = {}): Promise<Session> {
    const stream = await this.stream(sampleRate, options);
    await stream.push(samples);
    return stream.flush();
  }

  async stream(sampleRate: number, { task = "speech", prompted = true }: Options = {}): Promise<Stream<void, Session>> {
    return remoteStream(engine().measuring(this.model, sampleRate, taskOf(this.card, task).kind, prompted));
  }
}
