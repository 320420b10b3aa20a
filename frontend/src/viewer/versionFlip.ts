/** Flipping between the overlays of two versions. */
import { api } from "../shared/api";
import type { Live, Prediction } from "../shared/apiTypes";
import { byId } from "../shared/dom";

export class VersionFlip {
  onChange: () => void = () => {};
  private live: Live | null = null;
  private flipped = false;
  private problem = "";
  /** The version to compare with, or 0. */
  private compared: number;
  /** The version that the address names in place of the newest, or 0. */
  private requested: number;
  private fetched = new Map<number, Prediction | null>();
  private readonly choice = byId<HTMLSelectElement>("compare");

  constructor(private readonly slideId: number) {
    const address = new URLSearchParams(location.search);
    this.compared = Number(address.get("compare"));
    this.requested = Number(address.get("version"));
    byId("flip").onclick = () => this.flip();
    this.choice.onchange = () => {
      this.compared = Number(this.choice.value);
      this.flipped = this.compared > 0;
      if (!this.compared) this.requested = 0;
      this.choice.blur();
      this.changed();
    };
  }

  get prediction(): Prediction | null {
    if (this.pinned) return this.fetched.get(this.pinned) ?? null;
    return this.live?.overlay ?? null;
  }

  /** Requests the predictions on every call: the server predicts again what it has pruned, and may prune it again. */
  async update(live: Live): Promise<void> {
    this.live = live;
    const wanted = live.withheld ? [] : [this.compared, this.requested].filter((number) => number > 0);
    const ask = (version: number) =>
      api<Prediction | null>("POST", `/api/slides/${this.slideId}/predictions/`, { version }).catch((error: Error) => {
        this.problem = `: ${error.message}`;
        return null;
      });
    this.problem = "";
    const predictions = await Promise.all(wanted.map(ask));
    this.fetched = new Map(wanted.map((number, index) => [number, predictions[index] ?? null]));
    const offered = [...new Set([...live.versions, ...wanted])].filter((number) => number !== this.baseVersion);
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
    this.compared ||= this.live?.versions.find((number) => number < this.baseVersion) ?? 0;
    this.flipped = this.compared > 0 && !this.flipped;
    this.changed();
  }

  private get baseVersion(): number {
    return this.requested || (this.live?.overlay?.version ?? 0);
  }

  private get pinned(): number {
    return this.flipped ? this.compared : this.requested;
  }

  private changed(): void {
    this.describe();
    this.onChange();
    if (this.live && this.compared && !this.fetched.has(this.compared)) void this.update(this.live).then(this.onChange);
  }

  private describe(): void {
    if (document.activeElement !== this.choice) this.choice.value = String(this.compared);
    const waiting = this.prediction?.call ? "" : this.problem || ", being predicted";
    Object.assign(byId("shown-version"), {
      hidden: !this.compared,
      textContent: `Version ${this.pinned || this.baseVersion}${waiting}`,
    });
  }
}
