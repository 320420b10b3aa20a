/** The words for the state of an outbox of labels, which are those of the viewer. */
import { counted } from "./dom";
import type { Outbox } from "./outbox";

export interface SavingStatus {
  text: string;
  style: "" | "good" | "warn" | "bad";
}

/** `problem` is what to say if the server has refused something. */
export function savingStatus(outbox: Outbox, problem: string): SavingStatus {
  const waiting = outbox.edits.length;
  if (waiting && outbox.connection !== "online") {
    const cause = outbox.connection === "offline" ? "Offline" : "Signed out";
    const where = outbox.atRisk ? "waiting, so keep this page open" : "kept on this computer";
    return { text: `${cause}: ${counted(waiting, "edit")} ${where}`, style: "warn" };
  }
  if (problem) return { text: problem, style: "bad" };
  return waiting ? { text: "Saving …", style: "" } : { text: "Saved", style: "good" };
}

export function showSavingStatus(tag: HTMLElement, { text, style }: SavingStatus): void {
  Object.assign(tag, { textContent: text, className: `tag ${style}`, hidden: false });
}
