/** Has the server prepare the view that she rests on, so that her first click there is answered at once. */
import { ApiError, isPassing, isUnavailable } from "../../api";
import type { ShownView } from "../../geometry";
import type { OutlineServer } from "./server";

const POLL_MS = 250;
const RETRY_MS = 2000;

export class ViewPreparation {
  state: "idle" | "preparing" | "ready" | "unavailable" = "idle";
  /** Why it is unavailable. */
  reason = "";
  onChange: () => void = () => {};
  /** Counts the views, so that the answer about an earlier one changes nothing. */
  private turn = 0;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly server: Pick<OutlineServer, "prepare">) {}

  /** With null, it stops. */
  prepare(view: ShownView | null): void {
    this.turn++;
    clearTimeout(this.timer);
    this.show(view && this.state === "preparing" ? "preparing" : "idle");
    if (view) void this.ask(view, this.turn);
  }

  private async ask(view: ShownView, turn: number): Promise<void> {
    const askAgain = (wait: number) => {
      this.timer = setTimeout(() => void this.ask(view, turn), wait);
    };
    try {
      const { ready } = await this.server.prepare(view);
      if (turn !== this.turn) return;
      this.show(ready ? "ready" : "preparing");
      if (!ready) askAgain(POLL_MS);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (turn !== this.turn) return;
      this.reason = error.message;
      if (isPassing(error)) askAgain(RETRY_MS);
      this.show(isUnavailable(error) ? "unavailable" : "idle");
    }
  }

  private show(state: ViewPreparation["state"]): void {
    this.state = state;
    this.onChange();
  }
}
