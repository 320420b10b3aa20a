/** Finishing one's own slide, and reopening it. */
import { api } from "../shared/api";
import type { Messages } from "../shared/drawing/messages";

/** A press this soon after the slide has opened, or after another such press, was meant for the slide before. */
export const TIME_TO_LOOK_MS = 1500;

export interface FinishingPage {
  /** Opens a note that she has begun and not sent. False if there is none. */
  showUnsentNote(): boolean;
  /** Ends the stroke under way and sends what waits. False if something of this slide is still not stored. */
  save(): Promise<boolean>;
  show(finished: boolean): void;
  /** Resolves only if the page is still there long after. */
  goOn(): Promise<void>;
}

export class Finishing {
  /** Whether she has done anything on this slide, other than finishing it. */
  isTouched = false;
  private isBusy = false;
  private lookingSince = performance.now();

  constructor(
    private readonly slideId: number,
    private readonly page: FinishingPage,
    private readonly messages: Pick<Messages, "advise">,
  ) {}

  /** A slide with unsaved edits stays open and unfinished, so that she sees what becomes of them. */
  finish(): Promise<void> {
    return this.alone(async () => {
      if (!this.isTouched && performance.now() - this.lookingSince < TIME_TO_LOOK_MS) {
        this.lookingSince = performance.now();
        this.messages.advise("This slide has only just opened, so it is not finished. Look at it first.");
        return;
      }
      if (this.page.showUnsentNote()) {
        this.messages.advise("The slide is not finished. Send your note first, or discard it.");
        return;
      }
      if (!(await this.page.save())) {
        this.messages.advise("The slide is not finished, because some of your work on it has not been saved.");
        return;
      }
      await this.store(true);
      await this.page.goOn();
    });
  }

  reopen(): Promise<void> {
    return this.alone(() => this.store(false));
  }

  private async store(finished: boolean): Promise<void> {
    await api("PUT", `/api/slides/${this.slideId}/task/`, { finished });
    this.page.show(finished);
  }

  private async alone(action: () => Promise<void>): Promise<void> {
    if (this.isBusy) return;
    this.isBusy = true;
    try {
      await action();
    } catch (error) {
      this.messages.advise((error as Error).message);
    } finally {
      this.isBusy = false;
    }
  }
}
