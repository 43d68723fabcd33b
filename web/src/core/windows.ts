/** The rate that every graph takes, and how audio is cut for vectors. */

export const SAMPLE_RATE = 16_000;
export const WINDOW_SAMPLES = 3200;
export const HOP_SAMPLES = 3040;
export const HOP_SECONDS = HOP_SAMPLES / SAMPLE_RATE;
