/** A longer time without any input is a break, and counts as this much. */
export const IDLE_MS = 120_000;

/** How long each case has been looked at since its last vote. */
export class Stopwatch {
  private readonly spent = new Map<number, number>();
  private place: number | null = null;
  private since = 0;

  constructor(private readonly now: () => number = () => performance.now()) {}

  /** Count for this place from now on or, with null, for none. */
  watch(place: number | null): void {
    this.touch();
    this.place = place;
  }

  /** Records that the reader is active, and adds the time since the last activity. */
  touch(): void {
    const { place } = this;
    const gap = this.now() - this.since;
    this.since += gap;
    if (place !== null) this.spent.set(place, (this.spent.get(place) ?? 0) + Math.min(gap, IDLE_MS));
  }

  takeSeconds(place: number): number {
    this.touch();
    const spent = this.spent.get(place) ?? 0;
    this.spent.delete(place);
    return Math.round(spent) / 1000;
  }
}
