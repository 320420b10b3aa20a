/** The queue's card in the viewer. It shows a `QueueSession`, and passes keys and clicks on to it. */
import type { ReviewAnswer, ReviewItem } from "../../shared/apiTypes";
import { byId, showNotice } from "../../shared/dom";
import { classOptions } from "../../shared/drawing/classList";
import type { Drawing } from "../../shared/drawing/drawing";
import { advise, toast } from "../../shared/drawing/messages";
import type { XY } from "../../shared/geometry";
import { queryOf, ReviewQueue } from "../../shared/reviewQueue";
import type { Setup } from "../../shared/setup";
import { toMap } from "../../shared/slide/frame";
import { REACH_PX } from "../../shared/slide/pointerTolerance";
import { CellPicker } from "./cellPicker";
import { QueueMarks } from "./marks";
import { isAboutAllClasses, QueueSession } from "./session";
import { headline, howToCorrect, whatAcceptingStores } from "./wording";

const POINT_RADIUS_PX = 8;
/** The usual height of the card, which is not filled in yet when a square first comes into view. */
const CARD_PX = 170;
const GAP_PX = 40;

export class QueuePanel {
  onShow: () => void = () => {};
  private readonly session: QueueSession;
  private readonly card = byId("review-item");
  private readonly labels = this.card.querySelectorAll<HTMLElement>("[data-reply=label]");
  private readonly classChoice = byId<HTMLSelectElement>("review-item-class");
  private readonly nameOf = (classId: number) => this.drawing.classes.get(classId)?.name ?? "a deleted class";
  private readonly marks: QueueMarks;
  private readonly picker: CellPicker;
  readonly layer: QueueMarks["layer"];
  private covered = false;

  constructor(
    setup: Setup,
    private readonly drawing: Drawing,
  ) {
    this.marks = new QueueMarks(drawing.classes);
    this.layer = this.marks.layer;
    this.picker = new CellPicker(drawing.shapes);
    this.picker.onChange = () => this.render();
    const queue = new ReviewQueue(setup.projectId, String(setup.user.id));
    this.session = new QueueSession(queue, {
      slideId: setup.slide.id,
      saveEdits: () => this.saveEdits(),
      shownProposals: (item) => (this.picker.active ? this.picker.open : item.proposals),
      isInView: (item) => drawing.slideMap.isInView(item.geometry),
      bringIntoView: (item) => this.bringIntoView(item),
      goTo: (address) => location.assign(address),
      hint: toast,
      warn: advise,
    });
    this.session.onChange = () => this.render();
    drawing.slideMap.map.addLayer(this.layer);
    drawing.shapes.onChange(() => void this.session.refresh());
    addEventListener("beforeunload", (event) => {
      if (queue.outbox.atRisk) event.preventDefault();
    });
    this.bindControls();
  }

  get isOpen(): boolean {
    return this.session.active;
  }

  /** The item that waits for her answer. */
  get item(): ReviewItem | null {
    return this.session.question;
  }

  /** Whether the square's proposals stand in for the slide's findings. */
  get showsAllClasses(): boolean {
    return isAboutAllClasses(this.item);
  }

  /** A click on the slide. True if it was the queue's. */
  click(at: XY): boolean {
    this.picker.pickAt(at, (REACH_PX.shape + POINT_RADIUS_PX) * this.drawing.slideMap.scale);
    if (this.picker.picked) this.drawing.selection.choose(null);
    return this.showsAllClasses;
  }

  /** N and Shift+N. True if they were the queue's. */
  step(direction: 1 | -1): boolean {
    this.picker.step(direction);
    return this.showsAllClasses;
  }

  /** A class's key, or with null X. True if it was about a picked cell. */
  correctPicked(classId: number | null): boolean {
    const { picked } = this.picker;
    if (!picked) return false;
    if (this.drawing.slideMap.isInView(picked.geometry)) this.picker.decide(classId);
    else if (this.item) this.bringIntoView(this.item);
    return true;
  }

  dismiss(): void {
    this.picker.release();
  }

  /** Shows the item that the address names, also when Back brings this page out of the browser's cache. */
  start(): void {
    const open = () => {
      const query = new URLSearchParams(location.search);
      void this.session.open(Number(query.get("queue")) || null, Number(query.get("last")) || null);
    };
    addEventListener("pageshow", ({ persisted }) => persisted && open());
    open();
  }

  /** While another card takes its place, its keys do nothing. */
  cover(covered: boolean): void {
    this.covered = covered;
    this.card.hidden = covered || !this.session.active;
  }

  next(): void {
    void this.session.next();
  }

  /** Y and X, which on a whole slide are its first and second label, where there are only two. */
  decide(yes: boolean): void {
    if (!yes && this.correctPicked(null)) return;
    if (!yes && this.picker.used) toast("Pick the one that is none first. Enter keeps only your own marks.");
    else if (this.item?.kind !== "slide") this.answer({ answer: yes ? "accept" : "reject" });
    else if (this.labels.length <= 2) this.label(yes ? 0 : 1);
  }

  label(index: number): void {
    this.labels[index]?.click();
  }

  answer(reply: ReviewAnswer): void {
    if (this.card.hidden) return;
    const { hiding } = this.drawing;
    // An answer marks the square as fully annotated, with all shapes that lie in it.
    if (hiding.isActive && this.item && reply.answer !== "skip") {
      hiding.showAll();
      toast("The shapes that you had hidden are shown again. Check them, and then answer.");
      return;
    }
    void this.session.answer(reply).then(() => this.drawing.poll());
  }

  undo(): void {
    if (this.card.hidden) toast("U takes back an answer while you are in the queue. Ctrl+Z undoes an edit.");
    else void this.session.undo().then(() => this.drawing.poll());
  }

  private bindControls(): void {
    byId("next-review-item").onclick = () => this.next();
    byId("review-item-next").onclick = () => this.next();
    byId("review-item-undo").onclick = () => this.undo();
    byId("review-item-leave").onclick = () => {
      this.session.leave();
      this.setQuery("");
    };
    for (const control of this.card.querySelectorAll<HTMLButtonElement>("[data-reply]")) {
      control.onclick = () =>
        this.answer({ answer: control.dataset.reply as ReviewAnswer["answer"], label: control.dataset.label });
    }
    this.classChoice.onchange = () => {
      const picked = this.drawing.classes.get(Number(this.classChoice.value));
      this.classChoice.value = "";
      this.classChoice.blur();
      if (!picked || this.correctPicked(picked.id)) return;
      const isAccepted = picked.is_target || this.item?.kind === "tissue";
      if (this.item?.kind !== "cells") this.answer({ answer: isAccepted ? "accept" : "reject", class_id: picked.id });
    };
    byId("review-item-none").onclick = () => this.correctPicked(null);
  }

  private saveEdits(): Promise<boolean> {
    this.drawing.toolbox.tool?.end(true);
    return this.drawing.saveAll();
  }

  /** On a phone the card is fixed below the slide. */
  private get liesOverTheSlide(): boolean {
    return getComputedStyle(this.card).position !== "fixed";
  }

  private bringIntoView(item: ReviewItem): void {
    const { slideMap } = this.drawing;
    if (item.kind === "slide") {
      slideMap.fit();
      return;
    }
    const [width = 1, height = 1] = slideMap.map.getSize() ?? [];
    const padding = Array(4).fill((isAboutAllClasses(item) ? 0.1 : 0.3) * Math.min(width, height));
    // These squares are shown large, and the card must hide nothing that Y would store.
    if (isAboutAllClasses(item) && this.liesOverTheSlide)
      padding[0] = Math.min(0.5 * height, Math.max(this.card.offsetHeight, CARD_PX) + GAP_PX);
    slideMap.view.fit(toMap(item.geometry).getExtent(), { padding, minResolution: slideMap.closeScale / 2 });
  }

  private render(): void {
    const { item, question, note, lastId } = this.session;
    this.picker.show(question);
    const { picked } = this.picker;
    const shown = item && this.picker.active ? { ...item, proposals: this.picker.open } : item;
    if (item) this.setQuery(queryOf(item, lastId));
    this.card.dataset.id = String(item?.id ?? "");
    this.cover(this.covered);
    this.marks.show(shown, picked);
    showNotice("review-item-reason", item ? headline(item) : "");
    showNotice("review-item-stores", question && shown ? whatAcceptingStores(shown, this.nameOf) : "");
    showNotice("review-item-how", question ? howToCorrect(question, picked ? this.nameOf(picked.class_id) : "") : "");
    showNotice("review-item-note", note);
    this.renderControls();
    this.onShow();
  }

  private renderControls(): void {
    const { item, question, undoableId } = this.session;
    const isWaiting = item?.state === "open" && !question;
    // The buttons stay in place while an answer is on its way.
    const asked = question || isWaiting ? item : null;
    for (const control of this.card.querySelectorAll<HTMLButtonElement>("[data-for]")) {
      const lacksProposals = "proposed" in control.dataset && !asked?.proposals.length && !isAboutAllClasses(asked);
      const lacksPick = "picked" in control.dataset && asked?.kind === "cells" && !this.picker.picked;
      control.hidden = !asked || !control.dataset.for?.includes(asked.kind) || lacksProposals;
      control.disabled = isWaiting || lacksPick;
    }
    byId("review-item-reject-key").hidden = this.picker.used;
    byId("review-item-none-key").hidden = !this.picker.used;
    byId("review-item-next").hidden = asked !== null;
    byId<HTMLButtonElement>("review-item-undo").disabled = !undoableId;
    if (document.activeElement !== this.classChoice) {
      const prompt = asked?.kind === "tissue" ? "The whole square is …" : "It is really …";
      this.classChoice.replaceChildren(new Option(prompt, ""), ...classOptions(this.drawing.classes.list));
    }
  }

  private setQuery(query: string): void {
    if (query !== location.search) history.replaceState(null, "", `${location.pathname}${query}${location.hash}`);
  }
}
