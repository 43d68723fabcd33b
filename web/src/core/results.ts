/** What the library returns. The names are Python's, in camel case. */

/** Describes a recording, or a stream so far. */
export interface Meta {
  modelId: string;
  modelHash: string;
  vad: "auto" | "off";
  windows: number;
  secondsHeard: number;
  secondsSpeech: number;
  /** Why there are no windows. */
  reason: "no signal" | "too short" | "no speech" | null;
  warnings: string[];
}

/** One vector of 896 values for each 200 ms window of speech. */
export interface Features {
  vectors: Float32Array[];
  /** In seconds from the start of the recording. */
  starts: number[];
  meta: Meta;
}

/** One of the kinds in the measures' card, such as "reading" or "vowel". */
export type TaskKind = string;

/** Why a recording is of no use. */
export type Unusable = "no signal" | "too short" | "no speech" | "too little speech" | "wrong task" | "too noisy";

/** The measures of one recording. */
export interface Session {
  task: TaskKind;
  /** By name, in the card's order; null where the task or the audio cannot give one. */
  values: Record<string, number | null>;
  /** Why each missing value is missing. */
  absent: Record<string, string>;
  /** Null if the session is usable. */
  reason: Unusable | null;
  conditions: Record<string, number | null>;
  secondsSpeech: number;
  secondsHeard: number;
  warnings: string[];
  measuresId: string;
}

/** How a session differs from a person's baseline. */
export interface Change {
  /** By name, in the person's own spreads. */
  values: Record<string, number | null>;
  /** From the usual values, as `NAME_percent`, or as `NAME_difference` where a ratio means nothing. */
  inUnits: Record<string, number>;
  vector: Float32Array;
  /** Above 1, the session is unusual. */
  distance: number;
  unusual: boolean;
  /** Whether the room or the microphone differs enough to explain it. */
  conditionsChanged: boolean;
}

export const TOO_NOISY =
  "too noisy to judge: the background is nearly as loud as the speech; record somewhere quieter, or closer";

export function isTooNoisy({ meta }: Features): boolean {
  return meta.warnings.includes(TOO_NOISY);
}

/** The graphs write NaN for a value that is absent. */
export function byName(names: string[], values: Float32Array): Record<string, number | null> {
  return Object.fromEntries(names.map((name, at) => [name, Number.isNaN(values[at]) ? null : values[at]!]));
}

/** Join the consecutive results of one stream. */
export function joinFeatures(parts: Features[], last: Features): Features {
  const all = [...parts, last];
  return { vectors: all.flatMap((part) => part.vectors), starts: all.flatMap((part) => part.starts), meta: last.meta };
}
