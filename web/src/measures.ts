import { PrivsdkError } from "./core/errors.js";
import type { Folder } from "./core/folder.js";
import { type MeasuresModel, readMeasures } from "./core/measures-model.js";
import { SAMPLE_RATE } from "./core/model.js";
import { type Session, TASK_KINDS, type TaskKind } from "./core/results.js";
import { engine, remoteStream, type Stream } from "./remote.js";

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

  async measure(samples: Float32Array, sampleRate: number, options: { task?: TaskKind } = {}): Promise<Session> {
    const stream = await this.stream(sampleRate, options);
    await stream.push(samples);
    return stream.flush();
  }

  async stream(sampleRate: number, { task = "speech" }: { task?: TaskKind } = {}): Promise<Stream<void, Session>> {
    if (!TASK_KINDS.includes(task)) {
      throw new PrivsdkError(`the task "${task}" is not known; give one of: ${TASK_KINDS.join(", ")}`);
    }
    return remoteStream(engine().measuring(this.model, sampleRate, task));
  }
}
