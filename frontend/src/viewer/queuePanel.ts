/** Working through the review queue: one spot at a time, on whichever slide it lies. */
import { intersects } from "ol/extent";
import Feature from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { byId } from "../shared/dom";
import { addressOf, answerSpots, type Reply, type Spot, takeSpots } from "../shared/spots";
import type { Drawing } from "./drawing";
import { toMap } from "./frame";
import { advise, toast } from "./messages";
import { MODEL_COLOUR, styleFor } from "./styles";
import type { Geometry, Setup } from "./types";

/** Kept across pages, as the next spot is usually on another slide. */
const LAST_ANSWERED = "coverslip-last-spot";

export class QueuePanel {
  spot: Spot | null = null;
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
    byId("next-spot").onclick = () => this.next();
    byId("spot-undo").onclick = () => this.undo();
    byId("spot-leave").onclick = () => this.show(null);
    for (const each of document.querySelectorAll<HTMLButtonElement>("[data-reply]")) {
      each.onclick = () => this.answer({ answer: each.dataset.reply as Reply["answer"], label: each.dataset.label });
    }
  }

  next(): void {
    void this.thenNext(async () => {});
  }

  /** Y and X, which on a whole slide are its first and second label, where there are only two. */
  decide(yes: boolean): void {
    if (this.spot?.kind !== "slide") this.answer({ answer: yes ? "accept" : "reject" });
    else if (this.labels.length <= 2) this.label(yes ? 0 : 1);
  }

  label(index: number): void {
    this.labels[index]?.click();
  }

  answer(reply: Reply): void {
    const { spot } = this;
    if (!spot || (reply.answer === "drawn" && spot.kind !== "place")) return;
    // A key must never settle a place that she has panned away from.
    if (!intersects(toMap(spot.geometry).getExtent(), this.drawing.slideMap.view.calculateExtent())) {
      this.show(spot);
      toast("This is the spot in question.");
      return;
    }
    void this.thenNext(async () => {
      await answerSpots(this.setup.projectId, [spot.id], reply);
      sessionStorage.setItem(LAST_ANSWERED, String(spot.id));
    });
  }

  undo(): void {
    const last = Number(sessionStorage.getItem(LAST_ANSWERED));
    if (!last) return;
    void this.thenNext(async () => {
      await answerSpots(this.setup.projectId, [last], { answer: "undo" });
      sessionStorage.removeItem(LAST_ANSWERED);
    });
  }

  private async thenNext(request: () => Promise<void>): Promise<void> {
    if (this.busy) return;
    this.busy = true;
    const { outbox, toolbox } = this.drawing;
    try {
      // Marking the square as reviewed before her outlines have arrived would make them background.
      toolbox.tool?.end(true);
      await outbox.flush();
      if (outbox.edits.length) throw new Error("Your last edits are not saved yet. Try again when they are.");
      await request();
      const [spot] = await takeSpots(this.setup.projectId);
      if (spot && spot.slide !== this.setup.slide.id) {
        location.assign(addressOf(spot));
        return; // still busy: this page's keys must not answer any more
      }
      this.show(spot ?? null);
      if (!spot) advise("The queue is empty. The next round will bring new questions.", { Undo: () => this.undo() });
      void this.drawing.poll();
    } catch (error) {
      advise((error as Error).message, { "Next spot": () => this.next() });
    }
    this.busy = false;
  }

  private show(spot: Spot | null): void {
    this.spot = spot;
    this.marks.clear();
    history.replaceState(null, "", `${location.pathname}${spot ? "?queue" : ""}${location.hash}`);
    byId("spot").hidden = !spot;
    byId("spot").dataset.id = String(spot?.id ?? "");
    this.onShow();
    if (!spot) return;
    byId("advice").hidden = true;
    byId("spot-reason").textContent = spot.reason;
    byId<HTMLButtonElement>("spot-undo").disabled = !sessionStorage.getItem(LAST_ANSWERED);
    for (const each of document.querySelectorAll<HTMLElement>("#spot [data-for]")) {
      each.hidden = !each.dataset.for?.includes(spot.kind) || ("proposed" in each.dataset && !spot.proposals.length);
    }
    const { slideMap } = this.drawing;
    if (spot.kind === "slide") {
      slideMap.fit();
      return;
    }
    if (spot.kind === "place") this.mark(spot.geometry, "#ffffff", 2);
    for (const { geometry } of spot.proposals) this.mark(geometry, MODEL_COLOUR, 1.5);
    const [width = 1, height = 1] = slideMap.map.getSize() ?? [];
    const padding = Array(4).fill(0.3 * Math.min(width, height));
    slideMap.view.fit(toMap(spot.geometry).getExtent(), { padding, minResolution: slideMap.closeScale / 2 });
  }

  private mark(geometry: Geometry, colour: string, width: number): void {
    const feature = new Feature(toMap(geometry));
    feature.setStyle((each, scale) => styleFor({ colour, width }, each, scale));
    this.marks.addFeature(feature);
  }
}
