/** Asks why a case is not classifiable. The vote is stored already, and the reader may just go on. */
import { byId } from "../shared/dom";
import type { Bindings } from "../shared/keys";
import type { Reason, Votes } from "./votes";

export class ReasonPanel {
  /** Called when she has chosen a reason, or ended her own words with Enter. */
  onGiven: () => void = () => {};
  readonly bindings: Bindings = { W: () => this.remark.focus() };
  private place: number | undefined;
  private readonly remark = byId<HTMLInputElement>("remark");
  private readonly buttons = [...byId("reasons").querySelectorAll("button")];

  constructor(private readonly votes: Votes) {
    for (const control of this.buttons) {
      const choose = () => this.choose(control.dataset.reason as Reason["reason"]);
      control.onclick = choose;
      this.bindings[control.dataset.shortcut ?? ""] = choose;
    }
    this.remark.onblur = () => this.save();
    this.remark.onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault(); // or the same key would press the button of a dialog that opens now
      event.stopPropagation();
      this.remark.blur();
      if (event.key === "Enter") this.onGiven();
    };
    document.addEventListener("visibilitychange", () => this.save());
  }

  /** Without a place, it is hidden. What she has typed about the case before is saved first. */
  show(place: number | undefined, title: string): void {
    byId("reasons").hidden = place === undefined;
    byId("reasons-title").textContent = title;
    if (place !== this.place) {
      this.save();
      this.place = place;
      this.remark.value = place === undefined ? "" : this.votes.reasonAt(place).remark;
    }
    this.showChosen();
  }

  /** Choosing the same reason again takes it back. */
  private choose(reason: Reason["reason"]): void {
    if (this.place === undefined) return;
    const isNew = this.votes.reasonAt(this.place).reason !== reason;
    this.save(isNew ? reason : "");
    this.showChosen();
    if (isNew) this.onGiven();
  }

  private save(reason?: Reason["reason"]): void {
    if (this.place === undefined) return;
    const remark = this.remark.value.trim();
    this.votes.giveReason(this.place, { reason: reason ?? this.votes.reasonAt(this.place).reason, remark });
  }

  private showChosen(): void {
    const chosen = this.place === undefined ? "" : this.votes.reasonAt(this.place).reason;
    for (const control of this.buttons) control.ariaPressed = String(control.dataset.reason === chosen);
  }
}
