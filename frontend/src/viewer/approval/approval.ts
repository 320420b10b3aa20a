/** A trainee's work in the viewer: the reviewer's card, and the feedback that he gets. One card shows at a time. */
import type { Drawing } from "../../shared/drawing/drawing";
import type { Bindings } from "../../shared/keys";
import type { Setup } from "../../shared/setup";
import type { OwnLabel } from "../ownLabel";
import { ApprovalCard } from "./approvalCard";
import { FeedbackPanel } from "./feedbackPanel";

export class Approval {
  /** Called when a card opens or closes. */
  onToggle: () => void = () => {};
  private readonly feedback: FeedbackPanel;
  private readonly card: ApprovalCard | null;

  constructor(setup: Setup, drawing: Drawing, ownLabel: OwnLabel) {
    this.feedback = new FeedbackPanel(setup, drawing, ownLabel);
    this.card = setup.user.trainee ? null : new ApprovalCard(setup, drawing, ownLabel, this.feedback);
    this.feedback.onToggle = () => this.onToggle();
    if (this.card) this.card.onToggle = () => this.onToggle();
  }

  get isOpen(): boolean {
    return this.feedback.isOpen || Boolean(this.card?.isOpen);
  }

  get keys(): Bindings {
    return { "Shift+A": () => this.card?.open() };
  }

  get cardKeys(): Bindings {
    return { ...this.feedback.keys, ...this.card?.keys };
  }

  correctLabel(answer: string): boolean {
    return this.card?.correctLabel(answer) ?? false;
  }

  /** A finding or the queue has taken the place of these cards, and their keys. */
  cover(isCovered: boolean): void {
    this.card?.cover(isCovered);
    this.feedback.cover(isCovered || Boolean(this.card?.isOpen));
  }

  /** Esc leaves the reviewer's card open, because she also needs that key for her corrections. */
  escape(): void {
    this.feedback.close();
  }

  /** Call this once a poll's shapes and labels are there. */
  async polled(): Promise<void> {
    this.card?.polled();
    await this.feedback.polled();
  }
}
