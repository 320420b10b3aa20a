/** Flipping between the overlays of two versions. */
import { api } from "../shared/api";
import { byId } from "../shared/dom";
import type { Live, Prediction } from "./types";

export class VersionFlip {
  onChange: () => void = () => {};
  private live: Live | null = null;
  private flipped = false;
  private problem = "";
  /** The version to compare with, and the one in place of the newest if the address names one. */
  private other: number;
  private own: number;
  private fetched = new Map<number, Prediction | null>();
  private readonly choice = byId<HTMLSelectElement>("compare");

  constructor(private readonly slideId: number) {
    const address = new URLSearchParams(location.search);
    [this.other, this.own] = [Number(address.get("compare")), Number(address.get("version"))];
    byId("flip").onclick = () => this.flip();
    this.choice.onchange = () => {
      this.other = Number(this.choice.value);
      this.flipped = this.other > 0;
      if (!this.other) this.own = 0;
      this.choice.blur();
      this.changed();
    };
  }

  get prediction(): Prediction | null {
    return this.pinned ? (this.fetched.get(this.pinned) ?? null) : (this.live?.overlay ?? null);
  }

  /** Asked anew each time: the server predicts again what it has pruned, and may prune it again. */
  async update(live: Live): Promise<void> {
    this.live = live;
    const wanted = live.withheld ? [] : [this.other, this.own].filter((number) => number > 0);
    const ask = (version: number) =>
      api<Prediction | null>("POST", `/api/slides/${this.slideId}/predictions/`, { version }).catch((error: Error) => {
        this.problem = `: ${error.message}`;
        return null;
      });
    this.problem = "";
    this.fetched = new Map(await Promise.all(wanted.map(async (number) => [number, await ask(number)] as const)));
    const offered = [...new Set([...live.versions, ...wanted])].filter((number) => number !== this.usual);
    if (this.choice.dataset.offered !== String(offered)) {
      this.choice.dataset.offered = String(offered);
      const options = offered.map((number) => new Option(`Version ${number}`, String(number)));
      this.choice.replaceChildren(new Option("Compare with …", "0"), ...options);
    }
    byId("comparing").hidden = !offered.length;
    this.describe();
  }

  /** With none chosen yet, it takes the version before the one on show. */
  flip(): void {
    this.other ||= this.live?.versions.find((number) => number < this.usual) ?? 0;
    this.flipped = this.other > 0 && !this.flipped;
    this.changed();
  }

  private get usual(): number {
    return this.own || (this.live?.overlay?.version ?? 0);
  }

  private get pinned(): number {
    return this.flipped ? this.other : this.own;
  }

  private changed(): void {
    this.describe();
    this.onChange();
    if (this.live && this.other && !this.fetched.has(this.other)) void this.update(this.live).then(this.onChange);
  }

  private describe(): void {
    if (document.activeElement !== this.choice) this.choice.value = String(this.other);
    const waiting = this.prediction?.call ? "" : this.problem || ", being predicted";
    Object.assign(byId("shown-version"), {
      hidden: !this.other,
      textContent: `Version ${this.pinned || this.usual}${waiting}`,
    });
  }
}
