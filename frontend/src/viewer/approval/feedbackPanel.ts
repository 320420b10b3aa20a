/** What reviewers have said about a trainee's work on this slide: a list, and a card for one entry. */
import { extend } from "ol/extent";
import type Feature from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { api } from "../../shared/api";
import type { Feedback, Page, Shape } from "../../shared/apiTypes";
import { byId, element, showNotice } from "../../shared/dom";
import { isInSamePlace } from "../../shared/drawing/conflict";
import { featureOf } from "../../shared/drawing/conflictView";
import type { Drawing } from "../../shared/drawing/drawing";
import { toast } from "../../shared/drawing/messages";
import type { Box } from "../../shared/geometry";
import type { Bindings } from "../../shared/keys";
import type { Setup } from "../../shared/setup";
import { areaOfBox } from "../../shared/slide/clipping";
import { boxOf } from "../../shared/slide/frame";
import type { Appearance } from "../../shared/slide/styles";
import type { OwnLabel } from "../ownLabel";
import { bracketsAround } from "./brackets";
import { changesIn, headlineOf } from "./feedbackWording";

/** In an address, it stands for the first entry that he has yet to redo. */
const RETURNED = "returned";
const HANDED_IN: Appearance = { colour: "#ff7a00", width: 2, dash: [6, 8], hollow: true };
const CORRECTED: Appearance = { colour: "#ffffff", width: 3, fill: 0.35 };

export class FeedbackPanel {
  /** Called when the entries have been fetched. */
  onChange: () => void = () => {};
  /** Called when the card opens or closes. */
  onToggle: () => void = () => {};
  private entries: Feedback[] = [];
  private opened: Feedback | undefined;
  /** What the address asks for: an entry's id, or RETURNED. */
  private wanted = new URLSearchParams(location.search).get("feedback");
  /** A reviewer gets the list only if a link has led her to it. */
  private readonly isListed: boolean;
  private isStale: boolean;
  private isCovered = false;
  private labelsSeen = "";
  private clickedId: string | undefined;
  private readonly card = byId("feedback");
  private readonly marks = new VectorSource();

  constructor(
    private readonly setup: Setup,
    private readonly drawing: Drawing,
    private readonly ownLabel: OwnLabel,
  ) {
    this.isListed = setup.user.trainee || this.wanted !== null;
    this.isStale = this.isListed;
    const { shapes, selection, slideMap } = drawing;
    shapes.onChange((ids) => {
      this.isStale ||= ids.some((id) => this.mayHaveNews(shapes.stored(id)));
      if (this.opened) this.showCard();
    });
    selection.onChange(() => this.followClick(selection.clicked));
    slideMap.map.addLayer(new VectorLayer({ source: this.marks, zIndex: 9 }));
    byId("feedback-next").onclick = () => this.step(1);
    byId("feedback-close").onclick = () => this.close();
    byId("feedback-hand-in").onclick = () => this.handInAgain();
  }

  get isOpen(): boolean {
    return this.opened !== undefined;
  }

  /** While the card shows, these come before the viewer's own. */
  get keys(): Bindings {
    return this.card.hidden ? {} : { N: () => this.step(1), "Shift+N": () => this.step(-1) };
  }

  lastReturnOf(shapeId: string): Feedback | undefined {
    return this.entries.find(({ outcome, before }) => outcome === "returned" && before?.id === shapeId);
  }

  close(): void {
    if (this.opened) this.show(undefined);
  }

  /** While another card takes its place, its keys do nothing. */
  cover(isCovered: boolean): void {
    this.isCovered = isCovered;
    this.showCard();
  }

  /** Call this once a poll's shapes and labels are there. */
  async polled(): Promise<void> {
    const labels = String(this.ownLabel.labels.map(({ id }) => id));
    this.isStale ||= this.isListed && labels !== this.labelsSeen;
    this.labelsSeen = labels;
    this.showList();
    if (!this.isStale) return;
    this.entries = await this.fetchEntries();
    this.isStale = false;
    this.show(this.entries.find(({ id }) => id === this.opened?.id));
    this.onChange();
    this.followAddress();
  }

  private followAddress(): void {
    const { wanted } = this;
    if (!wanted) return;
    this.wanted = null;
    const found = this.entries.find((entry) => (wanted === RETURNED ? this.isToDo(entry) : `${entry.id}` === wanted));
    byId<HTMLDetailsElement>("feedback-list").open = true;
    if (found) this.goTo(found);
    else if (wanted === RETURNED) toast("Nothing is left to redo on this slide.");
    else toast("The feedback that the link names is not on this slide. It may have been taken back.");
  }

  private async fetchEntries(): Promise<Feedback[]> {
    const entries: Feedback[] = [];
    for (let number = 1, more = true; more; number++) {
      const url = `/api/slides/${this.setup.slide.id}/feedback/?page=${number}&page_size=500`;
      const page = await api<Page<Feedback>>("GET", url);
      entries.push(...page.results);
      more = page.next !== null;
    }
    return entries;
  }

  /** A reviewer needs only the remarks on shapes that have been returned, now or earlier. */
  private mayHaveNews(shape: Shape | undefined): boolean {
    const { user } = this.setup;
    if (!shape || shape.version === 1) return false;
    if (user.trainee) return shape.author_id === user.id && shape.editor !== user.name;
    return shape.approval !== "approved" && !shape.deleted;
  }

  /** Clicking a returned shape shows why it came back. */
  private followClick(clicked: Shape | undefined): void {
    if (clicked?.id === this.clickedId) return;
    this.clickedId = clicked?.id;
    if (!clicked || clicked.id === this.opened?.before?.id || this.isCovered) return;
    this.show(clicked.approval === "returned" ? this.lastReturnOf(clicked.id) : undefined);
  }

  private step(by: 1 | -1): void {
    const place = this.entries.findIndex(({ id }) => id === this.opened?.id);
    const entry = this.entries[place + by];
    if (entry) this.goTo(entry);
    else toast("There is no more feedback on this slide.");
  }

  /** A returned shape is selected, and its class is the one to draw with, so that he can correct it at once. */
  private goTo(entry: Feedback): void {
    const { drawing } = this;
    const { before, after } = entry;
    const returned = this.returnedShapeOf(entry);
    this.show(entry);
    drawing.selection.choose(returned?.id ?? null);
    const shapeClass = drawing.classes.get(returned?.class_id ?? null);
    if (shapeClass) drawing.classes.activate(shapeClass);
    if (!before) return;
    const both = extend(boxOf(before.geometry), boxOf((after ?? before).geometry)) as Box;
    drawing.bringIntoView({ ...(after ?? before), geometry: areaOfBox(both) });
  }

  private returnedShapeOf({ after }: Feedback): Shape | undefined {
    const shape = this.drawing.shapes.all.get(after?.id ?? "");
    const isLatest = after && this.lastReturnOf(after.id)?.after?.version === after.version;
    return isLatest && shape?.approval === "returned" && !shape.deleted ? shape : undefined;
  }

  /** Whether it has come back to him, and he has not handed it in again. He may be an annotator by now. */
  private isToDo(entry: Feedback): boolean {
    const { user } = this.setup;
    if (entry.outcome !== "returned") return false;
    if (entry.before) return this.returnedShapeOf(entry)?.author_id === user.id;
    const aboutHisLabel = this.entries.find(({ before, trainee }) => !before && trainee === user.name);
    return this.ownLabel.approval === "returned" && entry === aboutHisLabel;
  }

  private handInAgain(): void {
    const shape = this.opened && this.returnedShapeOf(this.opened);
    if (shape) this.drawing.shapes.update(shape, {});
    else this.ownLabel.give(this.ownLabel.answer);
    this.showCard();
  }

  private show(entry: Feedback | undefined): void {
    const toggles = !entry !== !this.opened;
    this.opened = entry;
    this.marks.clear();
    if (entry) this.marks.addFeatures(featuresOf(entry));
    this.showList();
    this.showCard();
    if (toggles) this.onToggle();
  }

  private showList(): void {
    const list = byId("feedback-entries");
    const toDo = this.entries.filter((entry) => this.isToDo(entry));
    const subject = JSON.stringify([this.entries, toDo].map((entries) => entries.map(({ id }) => id)));
    byId("feedback-list").hidden = !this.isListed || !this.entries.length;
    if (this.isListed && subject !== list.dataset.subject) {
      list.dataset.subject = subject;
      list.replaceChildren(...this.entries.map((entry) => this.rowOf(entry, toDo.includes(entry))));
    }
    byId("feedback-count").textContent = this.entries.length.toLocaleString("en");
    showNotice("feedback-to-do", toDo.length ? `${toDo.length.toLocaleString("en")} to redo` : "");
    for (const row of list.querySelectorAll("button")) row.ariaPressed = String(row.value === String(this.opened?.id));
  }

  private rowOf(entry: Feedback, isToDo: boolean): HTMLElement {
    const { classes } = this.drawing;
    const headline = element(isToDo ? "b" : "span", {}, headlineOf(entry, classes));
    const detail = element("small", {}, entry.remark || changesIn(entry, classes).join(" "));
    return element("button", { value: String(entry.id), onclick: () => this.goTo(entry) }, headline, detail);
  }

  private showCard(): void {
    const entry = this.opened;
    this.card.hidden = !entry || this.isCovered;
    if (!entry) return;
    const { classes } = this.drawing;
    const when = new Date(entry.created_at).toLocaleDateString(undefined, { dateStyle: "medium" });
    const isToDo = this.isToDo(entry);
    const changes = changesIn(entry, classes);
    if (isToDo) changes.push("Changing it hands it in again.");
    byId("feedback-title").textContent = headlineOf(entry, classes);
    byId("feedback-by").textContent = `${entry.reviewer ?? "A reviewer"}, ${when}`;
    showNotice("feedback-remark", entry.remark && `“${entry.remark}”`);
    showNotice("feedback-changes", changes.join(" "));
    byId("feedback-before").hidden = !isReshaped(entry) && !entry.after?.deleted;
    byId("feedback-after").hidden = !isReshaped(entry);
    byId("feedback-hand-in").hidden = !isToDo;
    byId("feedback-next").hidden = this.entries.length < 2;
  }
}

function isReshaped({ before, after }: Feedback): boolean {
  return before !== null && after !== null && !after.deleted && !isInSamePlace(before.geometry, after.geometry);
}

function featuresOf(entry: Feedback): Feature[] {
  const { before, after } = entry;
  if (!before || !after) return [];
  if (isReshaped(entry)) return [featureOf(after, CORRECTED), featureOf(before, HANDED_IN)];
  return after.deleted ? [featureOf(before, HANDED_IN)] : [bracketsAround(after.geometry)];
}
