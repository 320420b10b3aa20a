/** Shows the state of saving in the top bar, and in the banner whatever needs the user. */
import { button, byId, element } from "../dom";
import type { ConflictView } from "./conflictView";
import type { Refusal, Refusals } from "./refusals";
import type { SaveState } from "./saveState";

export class SavePanel {
  /** The banner is built again only when it would differ, or a button could vanish between press and release. */
  private shown = "";

  constructor(
    private readonly state: SaveState,
    private readonly refusals: Refusals,
    private readonly conflictView: ConflictView,
  ) {
    addEventListener("beforeunload", (event) => {
      if (state.atRisk) event.preventDefault();
    });
  }

  show(): void {
    const { text, tone } = this.state.summary;
    Object.assign(byId("save-state"), { textContent: text, className: `tag ${tone}` });
    const { isSignedOut } = this.state;
    const refusal = isSignedOut ? undefined : this.refusals.first;
    const versions = [refusal?.mine?.version, refusal?.conflict?.theirs.version];
    const subject = JSON.stringify([isSignedOut, refusal?.url, refusal?.message, versions]);
    if (subject === this.shown) return;
    this.shown = subject;
    this.conflictView.showOnSlide(refusal?.conflict);
    const banner = byId("banner");
    banner.hidden = !isSignedOut && !refusal;
    if (isSignedOut) banner.replaceChildren(...signInAgain());
    else banner.replaceChildren(...(refusal ? this.choice(refusal) : []));
  }

  private choice(refusal: Refusal): (Node | string)[] {
    const { refusals } = this;
    const { conflict, message } = refusal;
    if (conflict) return [this.conflictView.comparison(conflict, (which) => refusals.keep(conflict, which))];
    const discard = () => refusals.discard(refusal);
    if (refusal.mine) {
      const retry = button("Try again", () => refusals.retry(refusal));
      return [`A shape could not be saved. ${message}`, retry, button("Discard my edit", discard)];
    }
    const link = element("a", { href: `/slides/${refusal.slideId}/` }, "Open its slide");
    return [`An earlier edit could not be saved. ${message}`, link, button("Discard it", discard)];
  }
}

function signInAgain(): (Node | string)[] {
  const link = element("a", { href: "/sign-in/", target: "_blank", className: "button" }, "Sign in again");
  return ["Your sign-in has ended. Nothing is lost: your edits are saved as soon as you are back.", link];
}
