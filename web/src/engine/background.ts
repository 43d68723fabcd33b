/** How far one recording's speech stands above the steady sound in its pauses, in whole decibels. */

// A graph gives this or less for digital silence, and as the background of a window that may hold speech.
const NO_LEVEL_DB = -120;

export class Background {
  private readonly speech = new Map<number, number>();
  private readonly pauses = new Map<number, number>();
  /** Kept until the next window, as each small chunk asks for it. */
  private verdict: boolean | undefined;

  constructor(private readonly minSnrDb: number) {}

  add(levelsDb: Float32Array, isSpeech: boolean): void {
    const level = Math.floor(levelsDb[isSpeech ? 0 : 1]!);
    const counts = isSpeech ? this.speech : this.pauses;
    if (isSpeech || level > NO_LEVEL_DB) counts.set(level, (counts.get(level) ?? 0) + 1);
    this.verdict = undefined;
  }

  /** The quieter pauses count, so that a cough or a door does not. Without any, nothing is known. */
  get isTooNoisy(): boolean {
    if (!this.speech.size || !this.pauses.size) return false;
    return (this.verdict ??= quantile(this.speech, 0.75) - quantile(this.pauses, 0.25) < this.minSnrDb);
  }
}

function quantile(counts: Map<number, number>, share: number): number {
  let remaining = share * [...counts.values()].reduce((sum, count) => sum + count);
  return [...counts].sort(([a], [b]) => a - b).find(([, count]) => (remaining -= count) <= 0)![0];
}
