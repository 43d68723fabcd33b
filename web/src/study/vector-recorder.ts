import { type Features, isTooNoisy, joinFeatures, type Unusable } from "../core/results.js";
import { Extractor } from "../extractor.js";
import type { Link } from "./link.js";
import { loadPinned } from "./models.js";
import { loadOnce, type Maker, type Missed, type Recorder } from "./recorder.js";
import type { Options } from "./server.js";
import { type VectorLevel, VectorRecords } from "./vector-records.js";

/** `link` gives the one in use, whose token may be renewed. */
export function vectorRecorder(first: Link, link: () => Promise<Link>, options: Options): Recorder {
  const load = loadOnce(async () => loadPinned(await link(), first, options, (folder) => Extractor.load(folder)));
  const recordsOf = async (task: string, now: Date) =>
    new VectorRecords((await load(first)).card, first.level as VectorLevel, task, now);
  const missed =
    (reason: Unusable | Missed): Maker =>
    async (_, { name }, now) => ({
      records: [(await recordsOf(name, now)).missing(reason)],
      content: "reason",
      reason,
    });
  return {
    prepare: () => load(first),
    missed,
    async stream(_study, task, sampleRate) {
      const extractor = await load(first);
      const stream = await extractor.stream(sampleRate);
      const parts: Features[] = [];
      return {
        push: async (samples) => void parts.push(await stream.push(samples)),
        async flush() {
          const features = joinFeatures(parts, await stream.flush());
          const { windows, reason } = features.meta;
          if (isTooNoisy(features)) return missed("too noisy");
          if (windows < extractor.card.health.min_windows) return missed(reason ?? "too little speech");
          return async (_enrolment, _state, now) => ({
            records: (await recordsOf(task.name, now)).of(features),
            content: "vectors",
            reason: null,
          });
        },
      };
    },
  };
}
