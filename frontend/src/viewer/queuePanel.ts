/** Working through the review queue: one item at a time, on whichever slide it lies. */
import { intersects } from "ol/extent";
import Feature from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import type { ReviewAnswer, ReviewItem } from "../shared/apiTypes";
import { byId } from "../shared/dom";
import type { Drawing } from "../shared/drawing/drawing";
import { advise, toast } from "../shared/drawing/messages";
import type { Geometry } from "../shared/geometry";
import { addressOf, answerReviewItems, takeReviewItems } from "../shared/reviewQueue";
import type { Setup } from "../shared/setup";
import { toMap } from "../shared/slide/frame";
import { MODEL_COLOUR, styleFor } from "../shared/slide/styles";

/** Kept across pages, as the next item is usually on another slide. */
const LAST_ANSWERED = "coverslip-last-spot";

export class QueuePanel {
  item: ReviewItem | null = null;
  onShow: () => void = () => {};
  private busy = false;
  private readonly labels = document.querySelectorAll<HTMLElement>("[data-reply=label]");
  private readonly marks = new VectorSource();
  readonly layer = new VectorLayer({ source: this.marks, zIndex: 8 });

  constructor(
    private readonly setup: Setup,
    private readonly drawing: Drawing,
  ) {
    drawing.slideMap.map.addLayer(this.layer);
    byId("next-review-item").onclick = () => this.next();
    byId("review-item-undo").onclick = () => this.undo();
    byId("review-item-leave").onclick = () => this.show(null);
    for (const control of document.querySelectorAll<HTMLButtonElement>("[data-reply]")) {
      control.onclick = () =>
        this.answer({ answer: control.dataset.reply as ReviewAnswer["answer"], label: control.dataset.label });
    }
  }

  next(): void {
    void this.sendAndShowNext(async () => {});
  }

  /** Y and X, which on a whole slide are its first and second label, where there are only two. */
  decide(yes: boolean): void {
    if (this.item?.kind !== "slide") this.answer({ answer: yes ? "accept" : "reject" });
    else if (this.labels.length <= 2) this.label(yes ? 0 : 1);
  }

  label(index: number): void {
    this.labels[index]?.click();
  }

  answer(reply: ReviewAnswer): void {
    const { item } = this;
    if (!item || (reply.answer === "drawn" && item.kind !== "place")) return;
    // A key must never answer for a place that is out of view.
    if (!intersects(toMap(item.geometry).getExtent(), this.drawing.slideMap.view.calculateExtent())) {
      this.show(item);
      toast("This is the spot in question.");
      return;
    }
    void this.sendAndShowNext(async () => {
      await answerReviewItems(this.setup.projectId, [item.id], reply);
      sessionStorage.setItem(LAST_ANSWERED, String(item.id));
    });
  }

  undo(): void {
    const last = Number(sessionStorage.getItem(LAST_ANSWERED));
    if (!last) return;
    void this.sendAndShowNext(async () => {
      await answerReviewItems(this.setup.projectId, [last], { answer: "undo" });
      sessionStorage.removeItem(LAST_ANSWERED);
    });
  }

  private async sendAndShowNext(request: () => Promise<void>): Promise<void> {
    if (this.busy) return;
    this.busy = true;
    const { outbox, toolbox } = this.drawing;
    try {
      // Marking the square as reviewed before its outlines are saved would make them background.
      toolbox.tool?.end(true);
      await outbox.flush();
      if (outbox.edits.length) throw new Error("Your last edits are not saved yet. Try again when they are.");
      await request();
      const [item] = await takeReviewItems(this.setup.projectId);
      if (item && item.slide !== this.setup.slide.id) {
        location.assign(addressOf(item));
        return; // still busy: this page's keys must not answer any more
      }
      this.show(item ?? null);
      if (!item) advise("The queue is empty. The next round will bring new questions.", { Undo: () => this.undo() });
      void this.drawing.poll();
    } catch (error) {
      advise((error as Error).message, { "Next spot": () => this.next() });
    }
    this.busy = false;
  }

  private show(item: ReviewItem | null): void {
    this.item = item;
    this.marks.clear();
    history.replaceState(null, "", `${location.pathname}${item ? "?queue" : ""}${location.hash}`);
    byId("review-item").hidden = !item;
    byId("review-item").dataset.id = String(item?.id ?? "");
    this.onShow();
    if (!item) return;
    byId("advice").hidden = true;
    byId("review-item-reason").textContent = item.reason;
    byId<HTMLButtonElement>("review-item-undo").disabled = !sessionStorage.getItem(LAST_ANSWERED);
    for (const control of document.querySelectorAll<HTMLElement>("#review-item [data-for]")) {
      const fitsKind = control.dataset.for?.includes(item.kind);
      const lacksProposals = "proposed" in control.dataset && !item.proposals.length;
      control.hidden = !fitsKind || lacksProposals;
    }
    const { slideMap } = this.drawing;
    if (item.kind === "slide") {
      slideMap.fit();
      return;
    }
    if (item.kind === "place") this.mark(item.geometry, "#ffffff", 2);
    for (const { geometry } of item.proposals) this.mark(geometry, MODEL_COLOUR, 1.5);
    const [width = 1, height = 1] = slideMap.map.getSize() ?? [];
    const padding = Array(4).fill(0.3 * Math.min(width, height));
    slideMap.view.fit(toMap(item.geometry).getExtent(), { padding, minResolution: slideMap.closeScale / 2 });
  }

  private mark(geometry: Geometry, colour: string, width: number): void {
    const feature = new Feature(toMap(geometry));
    feature.setStyle((styled, scale) => styleFor({ colour, width }, styled, scale));
    this.marks.addFeature(feature);
  }
}
