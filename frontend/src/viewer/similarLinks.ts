/** The links from the selected shape, and from the finding on the card, to the places that are like it. */
import { byId } from "../shared/dom";
import type { Drawing } from "../shared/drawing/drawing";
import { toast } from "../shared/drawing/messages";
import type { FindingWalk } from "./findingWalk";

const OBJECT_KINDS = ["outline", "box", "point"];

export class SimilarLinks {
  private readonly ofShape = byId<HTMLAnchorElement>("similar-to-shape");
  private readonly ofFinding = byId<HTMLAnchorElement>("similar-to-finding");

  constructor(
    private readonly drawing: Drawing,
    private readonly walk: FindingWalk,
  ) {
    drawing.selection.onChange(() => this.show());
  }

  show(): void {
    const { selection, shapes } = this.drawing;
    const { shape } = selection;
    const { focused } = this.walk;
    this.ofShape.hidden = !shape || shape.class_id === null || !OBJECT_KINDS.includes(shape.kind);
    point(this.ofShape, shape && !shapes.isWaiting(shape.id) ? `/shapes/${shape.id}/similar/` : null);
    point(this.ofFinding, focused && `/findings/${focused.id}/similar/`);
  }

  follow(): void {
    // A click on her shape also meets any finding that lies there.
    const meansShape = this.drawing.selection.clicked && !this.ofShape.hidden;
    if (this.walk.focused && !meansShape) this.ofFinding.click();
    else if (this.ofShape.hidden) toast("Select a shape or a finding first, to find more like it.");
    else if (this.ofShape.ariaDisabled) toast("The shape has to be saved first.");
    else this.ofShape.click();
  }
}

function point(link: HTMLAnchorElement, address: string | null): void {
  link.ariaDisabled = address ? null : "true";
  if (address) link.href = address;
  else link.removeAttribute("href");
}
