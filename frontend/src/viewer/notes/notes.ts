/** The viewer's notes: pins on the slide, a list, and a card with the one that she reads or writes. */
import type { Composer } from "../../notes/composer";
import { Discussion } from "../../notes/discussion";
import { refusalNotices } from "../../notes/outbox";
import { isOpenQuestion, type Threads } from "../../notes/threads";
import { arrange, ThreadView } from "../../notes/threadView";
import type { NoteSpot, Thread } from "../../shared/apiTypes";
import { byId } from "../../shared/dom";
import type { Drawing } from "../../shared/drawing/drawing";
import { advise, toast } from "../../shared/drawing/messages";
import type { SlideInfo, XY } from "../../shared/geometry";
import { flip } from "../../shared/slide/frame";
import { NewNote } from "./newNote";
import { NoteList } from "./noteList";
import { type Pin, Pins } from "./pins";

const NEW = "new";

export class Notes {
  readonly keys = { "Shift+M": () => this.begin() };
  private readonly card = byId("note-card");
  private readonly discussion = new Discussion(byId("slide-notes"));
  private readonly threads: Threads = this.discussion.threads;
  private readonly list = new NoteList((id) => this.goTo(id));
  private readonly pins: Pins;
  private readonly newNote: NewNote;
  /** A thread's id, or NEW. */
  private openedId: string | null = null;
  private view: ThreadView | null = null;
  private pointer: PointerEvent | null = null;

  constructor(
    slide: SlideInfo,
    private readonly drawing: Drawing,
  ) {
    this.pins = new Pins(drawing.slideMap);
    this.newNote = new NewNote(this.discussion, slide, drawing);
    this.newNote.onMove = () => this.show();
    this.newNote.onEnd = (id) => this.open(id);
    this.threads.onChange = () => this.show();
    this.threads.onWarning = (text) => advise(text);
    this.listen();
    void this.start();
  }

  /** A click with the Move tool. True if it was for a note. */
  clicked(at: XY): boolean {
    if (this.openedId === NEW && this.newNote.spot) {
      this.newNote.pin(at);
      this.newNote.composer.focus();
      return true;
    }
    const id = this.pins.at(at);
    if (id) this.open(id);
    return id !== undefined;
  }

  /** Puts her back into a note or reply that she has begun and not sent. False if there is none. */
  showUnsent(): boolean {
    if (!this.view?.unsent && this.newNote.isBegun) this.open(NEW);
    const composer = this.newNote.isBegun && this.openedId === NEW ? this.newNote.composer : this.view?.unsent;
    composer?.focus();
    return composer !== undefined;
  }

  private async start(): Promise<void> {
    const askedId = new URLSearchParams(location.search).get("note");
    const hasOwnView = location.hash !== ""; // as after a refresh
    if (this.newNote.isBegun && !askedId) this.open(NEW);
    await this.threads.start();
    if (!askedId || this.openedId) return;
    if (!this.threads.get(askedId)) toast("That note has been deleted.");
    else if (hasOwnView) this.open(askedId);
    else this.goTo(askedId);
  }

  private listen(): void {
    const { slideMap, toolbox } = this.drawing;
    const viewport = byId("map");
    viewport.addEventListener("pointermove", (event) => {
      this.pointer = event;
    });
    viewport.addEventListener("pointerleave", () => {
      this.pointer = null;
    });
    byId("add-note").onclick = () => {
      toolbox.choose("move"); // without a pointer on the slide, she has yet to show the spot
      this.begin();
    };
    byId("close-note").onclick = () => this.open(null);
    // The key A clicks it too.
    byId("show-shapes").addEventListener("change", () => this.show());
    slideMap.focus.onChange(() => this.show());
    addEventListener("keydown", (event) => this.guardKeys(event), { capture: true });
    addEventListener("keydown", (event) => event.key === "Escape" && this.open(null));
  }

  /** While a note is being written, typing goes into it and never to the tools, even after a click on the slide. */
  private guardKeys(event: KeyboardEvent): void {
    const target = event.target as HTMLElement;
    const composer: Composer | undefined = this.openedId === NEW ? this.newNote.composer : this.view?.unsent;
    const isAltGraph = event.ctrlKey && event.altKey;
    const isShortcut = (event.ctrlKey || event.metaKey) && !isAltGraph;
    const types = event.key.length === 1 || ["Backspace", "Delete", "Enter", "Dead"].includes(event.key);
    const isForControl = target.matches("button, a, input, summary") && [" ", "Enter"].includes(event.key);
    const isInField = target.matches("textarea, select, input:not([type=range], [type=checkbox]), dialog *");
    if (!composer || !types || isShortcut || isForControl || isInField) return;
    event.stopImmediatePropagation();
    composer.focus();
  }

  private begin(): void {
    const { slideMap } = this.drawing;
    this.newNote.pin(this.pointer ? flip(slideMap.map.getEventCoordinate(this.pointer)) : slideMap.centre);
    this.open(NEW);
    this.newNote.composer.focus();
  }

  /** Opens a note, and shows its spot as its author saw it. */
  private goTo(id: string): void {
    const { slideMap, selection } = this.drawing;
    const spot = spotOf(this.threads.get(id));
    if (spot) {
      slideMap.view.setResolution(spot.resolution);
      slideMap.view.setCenter(flip([spot.x, spot.y]));
      slideMap.focus.show(spot.plane);
      slideMap.map.renderSync();
      if (spot.shape) selection.follow(spot.shape);
    }
    this.open(id);
  }

  private open(id: string | null): void {
    if (id === this.openedId) return;
    this.openedId = id;
    this.view = null;
    const address = new URL(location.href);
    if (id && id !== NEW) address.searchParams.set("note", id);
    else address.searchParams.delete("note");
    history.replaceState(null, "", address);
    this.show();
    this.keepPinUncovered();
  }

  private show(): void {
    const threads = this.threads.all;
    const opened = threads.find(({ id }) => id === this.openedId);
    if (opened) {
      this.view ??= new ThreadView(this.discussion, opened, about);
      this.view.show(opened);
    } else if (this.view && !this.view.unsent) {
      this.open(null);
      return;
    }
    const content = this.openedId === NEW ? this.newNote.element : this.view?.element;
    arrange(byId("note-content"), content ? [content] : []);
    this.card.hidden = !content;
    this.list.show(threads, this.openedId);
    this.pins.show(this.pinsOf(threads));
    const refusals = byId("note-refusals");
    if (refusals.childElementCount !== this.threads.outbox.refused.size) {
      refusals.replaceChildren(...refusalNotices(this.threads.outbox));
    }
  }

  /** Pins hide with the shapes. That of a resolved question shows only while it is opened. */
  private pinsOf(threads: Thread[]): Pin[] {
    const showsShapes = byId<HTMLInputElement>("show-shapes").checked;
    const pins: Pin[] = [];
    for (const thread of threads) {
      const spot = spotOf(thread);
      const isOpened = thread.id === this.openedId;
      const isShown = showsShapes && !thread.resolved_at && this.drawing.slideMap.focus.shows(thread.plane);
      if (spot && (isOpened || isShown)) {
        pins.push({ id: thread.id, at: [spot.x, spot.y], isQuestion: isOpenQuestion(thread), isOpened });
      }
    }
    const spot = this.openedId === NEW ? this.newNote.spot : null;
    if (spot) pins.push({ id: NEW, at: [spot.x, spot.y], isQuestion: false, isOpened: true });
    return pins;
  }

  private keepPinUncovered(): void {
    const { map, orientation } = this.drawing.slideMap;
    const spot = this.openedId === NEW ? this.newNote.spot : spotOf(this.threads.get(this.openedId));
    const [width = 0] = map.getSize() ?? [];
    const [x = 0] = (spot && map.getPixelFromCoordinate(flip([spot.x, spot.y]))) ?? [width / 2];
    const fromLeft = orientation.flipped ? width - x : x;
    this.card.classList.toggle("on-the-left", fromLeft > 0.55 * width);
  }
}

function spotOf(thread: Thread | undefined): NoteSpot | null {
  if (!thread || thread.x === null || thread.y === null) return null;
  return { x: thread.x, y: thread.y, resolution: thread.resolution ?? 1, plane: thread.plane, shape: thread.shape };
}

function about({ slide, shape, x }: Thread): string {
  if (slide === null) return "On the case";
  if (x === null) return "On the slide";
  return shape ? "On a shape" : "On a spot";
}
