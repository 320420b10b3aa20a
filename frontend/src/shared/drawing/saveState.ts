/** Saved, saving or offline; and the choice when the server has refused an edit. */
import type { ApiError } from "../api";
import type { ShapeConflict } from "../apiTypes";
import { button, byId, counted, element } from "../dom";
import type { Connection, Outbox } from "../outbox";
import type { Classes } from "./classes";
import type { Shapes } from "./shapes";

export class SaveState {
  /** The state of the connection at the last poll. */
  connection: Connection = "online";
  private shown: ApiError | Connection | undefined;

  constructor(
    private readonly outbox: Outbox,
    private readonly shapes: Shapes,
    private readonly classes: Classes,
  ) {
    addEventListener("beforeunload", (event) => {
      if (outbox.atRisk) event.preventDefault();
    });
  }

  show(): void {
    const waiting = this.outbox.edits.length;
    const connection = waiting && this.outbox.connection !== "online" ? this.outbox.connection : this.connection;
    const [refusal] = this.outbox.refused;
    const { text, style } = this.describe(connection);
    Object.assign(byId("save-state"), { textContent: text, className: `tag ${style}` });

    const subject = connection === "signed-out" ? connection : refusal?.[1];
    if (subject === this.shown) return;
    this.shown = subject;
    byId("banner").hidden = !subject;
    if (subject === "signed-out") byId("banner").replaceChildren(...signInAgain());
    else if (refusal) byId("banner").replaceChildren(...this.choice(...refusal));
    else byId("banner").replaceChildren();
  }

  private describe(connection: Connection): { text: string; style: string } {
    const waiting = this.outbox.edits.length;
    if (connection !== "online") {
      const problem = connection === "offline" ? "Offline" : "Signed out";
      const where = this.outbox.atRisk ? "waiting, so keep this page open" : "kept on this computer";
      const kept = waiting ? `: ${counted(waiting, "edit")} ${where}` : "";
      return { text: problem + kept, style: "warn" };
    }
    if (this.outbox.refused.size) return { text: "Not saved: your choice is needed", style: "bad" };
    return waiting ? { text: "Saving …", style: "" } : { text: "Saved", style: "good" };
  }

  private choice(url: string, error: ApiError): (Node | string)[] {
    const id = this.shapes.idOf(url);
    const discard = (text: string) =>
      button(text, () => (id ? this.shapes.resolveRefusal(id, "theirs") : this.outbox.discard(url)));
    if (!id) {
      const link = element("a", { href: `/slides/${this.outbox.waitingFor(url)[0]?.slideId}/` }, "Open its slide");
      return [`An earlier edit could not be saved. ${error.message}`, link, discard("Discard it")];
    }
    const keep = (text: string, which: "mine" | "both") => button(text, () => this.shapes.resolveRefusal(id, which));
    if (error.status !== 409) {
      return [`A shape could not be saved. ${error.message}`, keep("Try again", "mine"), discard("Discard my edit")];
    }
    const theirs = (error.body as ShapeConflict).current;
    this.shapes.receive([theirs]);
    const what = `${theirs.deleted ? "deleted" : "changed"} this ${this.classes.describe(theirs)}`;
    const text = `${theirs.editor ?? "An import"} ${what} while you were editing it.`;
    return [text, keep("Keep mine", "mine"), discard("Take theirs"), keep("Keep both", "both")];
  }
}

function signInAgain(): (Node | string)[] {
  const link = element("a", { href: "/sign-in/", target: "_blank", className: "button" }, "Sign in again");
  return ["Your sign-in has ended. Nothing is lost: your edits are saved as soon as you are back.", link];
}
