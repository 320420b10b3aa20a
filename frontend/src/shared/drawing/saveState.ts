/** Saved, saving or offline. */
import { counted } from "../dom";
import type { Connection, Outbox } from "../outbox";

/** More than these take a noticeable time, so their number is shown. */
const MANY_EDITS = 20;

export class SaveState {
  /** The state of the connection at the last poll. */
  connection: Connection = "online";

  constructor(private readonly outbox: Outbox) {}

  get atRisk(): boolean {
    return this.outbox.atRisk;
  }

  get isSignedOut(): boolean {
    return this.latestConnection === "signed-out";
  }

  get summary(): { text: string; tone: string } {
    const waiting = this.outbox.edits.length;
    if (this.latestConnection !== "online") {
      const problem = this.isSignedOut ? "Signed out" : "Offline";
      const where = this.atRisk ? "waiting, so keep this page open" : "kept on this computer";
      const kept = waiting ? `: ${counted(waiting, "edit")} ${where}` : "";
      return { text: problem + kept, tone: "warn" };
    }
    if (this.outbox.refused.size) return { text: "Not saved: your choice is needed", tone: "bad" };
    if (waiting > MANY_EDITS) return { text: `Saving ${counted(waiting, "edit")} …`, tone: "" };
    return waiting ? { text: "Saving …", tone: "" } : { text: "Saved", tone: "good" };
  }

  /** The outbox knows the connection only while it has something to send. */
  private get latestConnection(): Connection {
    const { edits, connection } = this.outbox;
    return edits.length && connection !== "online" ? connection : this.connection;
  }
}
