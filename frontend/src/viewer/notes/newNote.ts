/** A note that is being written in the viewer, and what it is on. */
import { clamp } from "ol/math";
import { Composer } from "../../notes/composer";
import type { Discussion } from "../../notes/discussion";
import { Draft } from "../../notes/drafts";
import type { NoteSpot } from "../../shared/apiTypes";
import { element } from "../../shared/dom";
import type { Drawing } from "../../shared/drawing/drawing";
import type { SlideInfo, XY } from "../../shared/geometry";
import { flip, toMap } from "../../shared/slide/frame";

interface Anchor {
  on: "spot" | "slide" | "case";
  spot: NoteSpot;
}

export class NewNote {
  readonly element = element("div", { className: "stack tight" });
  readonly composer: Composer;
  onMove: () => void = () => {};
  onEnd: (noteId: string | null) => void = () => {};
  private readonly choice = element("select", { ariaLabel: "What the note is on" });
  private readonly hint = element("small", {}, "With the Move tool, a click on the slide moves the pin.");
  private readonly kept: Draft<Anchor>;
  private anchor: Anchor | null;

  constructor(
    private readonly discussion: Discussion,
    private readonly slide: SlideInfo,
    private readonly drawing: Drawing,
  ) {
    this.kept = new Draft(`anchor-${slide.id}`);
    this.anchor = this.kept.value;
    this.composer = new Composer(discussion, {
      draft: `slide-${slide.id}`,
      label: "Write a note",
      action: "Add note",
      mayAsk: true,
      send: (text, isQuestion) => this.send(text, isQuestion),
      cancel: () => this.end(null),
    });
    this.choice.onchange = () => {
      if (this.anchor) this.setAnchor({ ...this.anchor, on: this.choice.value as Anchor["on"] });
      this.composer.focus();
    };
    this.element.append(this.choice, this.composer.element, this.hint);
    this.showAnchor();
  }

  /** Whether she has left one unsent. */
  get isBegun(): boolean {
    return this.anchor !== null && this.composer.hasText;
  }

  get spot(): NoteSpot | null {
    return this.anchor?.on === "spot" ? this.anchor.spot : null;
  }

  /** Puts the pin here or, if she has clicked a shape that is in view, on its outline. */
  pin(at: XY): void {
    const { selection, slideMap } = this.drawing;
    const { clicked } = selection;
    const shape = clicked && slideMap.isInView(clicked.geometry) ? clicked : null;
    const [x, y] = shape ? flip(toMap(shape.geometry).getClosestPoint(flip(at))) : at;
    const spot = {
      x: clamp(x, 0, this.slide.width),
      y: clamp(y, 0, this.slide.height),
      resolution: slideMap.scale,
      plane: slideMap.focus.plane,
      shape: shape?.id ?? null,
    };
    this.setAnchor({ on: "spot", spot });
  }

  private setAnchor(anchor: Anchor): void {
    this.anchor = anchor;
    this.kept.value = anchor;
    this.showAnchor();
    this.onMove();
  }

  private showAnchor(): void {
    const here = this.anchor?.spot.shape ? "On this shape" : "On this spot";
    const choices = { spot: here, slide: "On the whole slide", case: "On the case" };
    this.choice.replaceChildren(...Object.entries(choices).map(([value, text]) => new Option(text, value)));
    this.choice.value = this.anchor?.on ?? "spot";
    this.hint.hidden = !this.spot;
  }

  private send(text: string, is_question: boolean): void {
    const { spot } = this;
    const on = this.anchor?.on === "case" ? "case" : "slide";
    this.end(this.discussion.threads.add(on, { text, is_question, ...(spot && { spot }) }));
  }

  private end(noteId: string | null): void {
    this.anchor = null;
    this.kept.value = null;
    this.onEnd(noteId);
  }
}
