/** A reviewer's keys in the gallery: approve, correct, return with a remark, and delete. */
import type { GalleryItem } from "../shared/apiTypes";
import { byId, counted, showNotice } from "../shared/dom";
import { enqueue } from "../shared/grid/controls";
import type { ThumbnailGrid } from "../shared/grid/thumbnailGrid";
import type { Bindings } from "../shared/keys";
import type { Choice } from "./choices";
import type { Decision, Decisions, Details, Subject } from "./decisions";

export class Reviewing {
  /** Called as soon as a decision is made, with the way to take it back. */
  onDecided: (keys: string[], undo: () => void) => void = () => {};
  onStored: () => void = () => {};
  readonly bindings: Bindings = {
    Y: () => this.decide(this.takeOpen(), "approve"),
    X: () => this.askForRemark(),
    Delete: () => this.decide(this.takeOpen(), "delete"),
  };

  constructor(
    private readonly grid: ThumbnailGrid,
    private readonly decisions: Decisions,
    private readonly noun: string,
  ) {}

  /**
   * Approves the items as this class or answer, if all of them are unapproved. Otherwise she is relabelling in bulk,
   * which says nothing about a trainee's outlines: his items stay as they are, and the others are returned.
   */
  correct(keys: string[], choice: Choice): { toRelabel: string[]; remark: string } {
    const open = keys.filter((key) => this.decisions.isOpen(key));
    const toRelabel = keys.filter((key) => !this.decisions.isOpen(key));
    if (!toRelabel.length) this.decide(this.decisions.seen(open), "approve", { choice });
    if (!toRelabel.length || !open.length) return { toRelabel, remark: "" };
    this.grid.reopen(open);
    const leftOut = counted(open.length, `unapproved ${this.noun}`);
    return {
      toRelabel,
      remark: `${leftOut} stayed unchanged. Select a trainee's work alone to correct and approve it.`,
    };
  }

  /** The selected or marked items that are not approved yet. */
  private takeOpen(): GalleryItem[] {
    const keys = this.grid.answer();
    const settled = keys.filter((key) => !this.decisions.isOpen(key));
    this.grid.reopen(settled);
    const isOrAre = settled.length === 1 ? "is" : "are";
    const remark = `${counted(settled.length, this.noun)} ${isOrAre} not waiting for approval, and stayed unchanged.`;
    showNotice("remark", settled.length ? remark : "");
    return this.decisions.seen(keys.filter((key) => !settled.includes(key)));
  }

  private askForRemark(): void {
    const seen = this.takeOpen();
    if (!seen.length) return;
    const dialog = byId<HTMLDialogElement>("returning");
    const remark = byId<HTMLInputElement>("return-remark");
    byId("returning-title").textContent = `Return ${counted(seen.length, this.noun)}`;
    byId("return-form").onsubmit = () => this.decide(seen, "return", { remark: remark.value });
    const cancel = () => {
      dialog.close();
      this.goBackTo(seen.map(({ key }) => key));
    };
    byId("return-not").onclick = cancel;
    dialog.oncancel = cancel;
    dialog.onclose = () => this.grid.focus();
    dialog.showModal();
    remark.select(); // the last remark often fits again
  }

  private decide(seen: GalleryItem[], decision: Decision, details: Details = {}): void {
    if (!seen.length) return;
    const keys = seen.map(({ key }) => key);
    let stored: Subject[] = [];
    enqueue(async () => {
      stored = await this.decisions.decide(seen, decision, details);
      this.onStored();
    });
    this.onDecided(keys, () => {
      this.goBackTo(keys);
      enqueue(async () => {
        await this.decisions.undo(stored);
        this.onStored();
      });
    });
  }

  private goBackTo(keys: string[]): void {
    this.grid.reopen(keys);
    this.grid.moveToKey(keys[0]);
  }
}
