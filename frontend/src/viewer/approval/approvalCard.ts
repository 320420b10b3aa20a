/** The reviewer's card. It shows an `ApprovalWalk`, and passes keys and clicks on to it. */
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { api } from "../../shared/api";
import type { Decided, Shape } from "../../shared/apiTypes";
import { byId, capitalised, showNotice } from "../../shared/dom";
import type { Drawing } from "../../shared/drawing/drawing";
import { advise, toast } from "../../shared/drawing/messages";
import { titleOf } from "../../shared/drawing/selection";
import type { Bindings } from "../../shared/keys";
import type { Setup } from "../../shared/setup";
import type { OwnLabel } from "../ownLabel";
import { ApprovalWalk, type Verdict } from "./approvalWalk";
import { bracketsAround } from "./brackets";
import type { FeedbackPanel } from "./feedbackPanel";
import { describeWork, isLabel, isShape, type Work } from "./waitingWork";

export class ApprovalCard {
  /** Called when the card opens or closes. */
  onToggle: () => void = () => {};
  private readonly walk: ApprovalWalk;
  private readonly card = byId("approval");
  private readonly remarkForm = byId<HTMLFormElement>("approval-remark");
  private readonly remark = byId<HTMLInputElement>("approval-remark-text");
  private readonly marks = new VectorSource();
  private opensByAddress = new URLSearchParams(location.search).has("approving");
  private isCovered = false;
  private shown: Work | undefined;
  private selected: Shape[] = [];

  constructor(
    private readonly setup: Setup,
    private readonly drawing: Drawing,
    ownLabel: OwnLabel,
    private readonly feedback: FeedbackPanel,
  ) {
    const { shapes, slideMap, shapeLayer, selection } = drawing;
    this.walk = new ApprovalWalk({
      shapes,
      ownLabel,
      name: setup.user.name,
      send: (decision) => api<Decided>("POST", `/api/projects/${setup.projectId}/approvals/`, decision),
      saveEdits: () => {
        drawing.toolbox.tool?.end(true);
        return drawing.saveAll();
      },
      isInView: (shape) =>
        shapeLayer.shows(shape) && slideMap.focus.shows(shape.plane) && slideMap.isInView(shape.geometry),
    });
    this.walk.onChange = () => this.render();
    this.walk.onArrive = () => this.bringIntoView();
    this.walk.onTurn = () => this.dropRemark();
    feedback.onChange = () => this.render();
    selection.isInQuestion = (shape) => !this.card.hidden && this.walk.current.includes(shape);
    selection.onChange(() => {
      if (selection.all !== this.selected) this.walk.turnTo(selection.all);
      this.selected = selection.all;
    });
    slideMap.map.addLayer(new VectorLayer({ source: this.marks, zIndex: 9 }));
    this.bindControls();
  }

  get isOpen(): boolean {
    return this.walk.isOpen;
  }

  /** While the card shows, these come before the viewer's own. */
  get keys(): Bindings {
    const { walk } = this;
    if (this.card.hidden) return {};
    const remove = () => this.decide({ decision: "delete" });
    const undo = () => void walk.undo();
    return {
      Y: () => this.decide({ decision: "approve" }),
      X: () => this.askForRemark(),
      N: () => walk.skip(),
      U: undo,
      "Shift+N": () => toast("U goes back to what you skipped or decided last."),
      ...(walk.hasJustDecided && { "Ctrl+Z": undo }),
      ...(this.isAboutSelection && { Delete: remove }),
      ...(this.isAboutSelection && this.drawing.toolbox.name === "move" && { Backspace: remove }),
      ...(walk.isAtEnd && { Enter: () => byId("approval-next-slide").click() }),
    };
  }

  open(): void {
    const { waiting } = this.walk;
    const hasWork = waiting.count > 0 || this.drawing.selection.all.some(({ id }) => waiting.get(id));
    if (this.isCovered) toast("Leave the findings or the queue first.");
    else if (hasWork) this.start();
    else toast("Nothing waits for approval on this slide.");
  }

  close(): void {
    if (!this.walk.isOpen) return;
    this.walk.close();
    this.onToggle();
    const address = new URL(location.href);
    address.searchParams.delete("approving");
    history.replaceState(null, "", address);
  }

  /** While the card asks about a label, any other answer that she gives corrects it. True if this one did. */
  correctLabel(answer: string): boolean {
    const label = this.card.hidden ? undefined : this.walk.current.find(isLabel);
    if (!label || label.answer === answer) return false;
    this.decide({ decision: "approve", answer });
    return true;
  }

  /** While another card takes its place, its keys do nothing. */
  cover(isCovered: boolean): void {
    this.isCovered = isCovered;
    this.render();
  }

  /** Call this once a poll's shapes and labels are there. */
  polled(): void {
    if (this.opensByAddress) this.start();
    this.render();
  }

  private start(): void {
    this.opensByAddress = false;
    this.drawing.hiding.showAll();
    this.walk.open(this.drawing.selection.all);
    this.onToggle();
  }

  /** Otherwise Delete is meant for another shape that she has selected. */
  private get isAboutSelection(): boolean {
    const { waiting } = this.walk;
    return this.drawing.selection.all.every(({ id }) => waiting.get(id));
  }

  private bindControls(): void {
    const { walk } = this;
    byId("start-approving").onclick = () => this.open();
    byId("approval-approve").onclick = () => this.decide({ decision: "approve" });
    byId("approval-return").onclick = () => this.askForRemark();
    byId("approval-delete").onclick = () => this.decide({ decision: "delete" });
    byId("approval-skip").onclick = () => walk.skip();
    byId("approval-undo").onclick = () => void walk.undo();
    byId("approval-rest").onclick = () => this.offerToApproveRest();
    byId("approval-again").onclick = () => walk.open();
    byId("approval-stop").onclick = () => this.close();
    byId("approval-remark-cancel").onclick = () => this.dropRemark();
    for (const control of this.card.querySelectorAll<HTMLElement>("[data-correction]"))
      control.onclick = () => this.decide({ decision: "approve", answer: control.dataset.correction });
    this.remark.onkeydown = ({ key }) => {
      if (key === "Escape") this.dropRemark();
    };
    this.remarkForm.onsubmit = (event) => {
      event.preventDefault();
      this.decide({ decision: (event.submitter as HTMLButtonElement).value as Verdict["decision"] });
    };
  }

  /** A remark that she has typed goes with whatever she decides, and stays in its field until that is stored. */
  private decide(verdict: Verdict): void {
    const remark = this.remark.value.trim();
    if (verdict.decision === "return" && !remark) return;
    this.remarkForm.querySelector<HTMLElement>(":focus")?.blur();
    void this.walk.decide({ ...verdict, remark });
  }

  private askForRemark(): void {
    if (this.walk.isBusy || !this.walk.current.length) return;
    this.remarkForm.hidden = false;
    this.remark.focus();
  }

  private dropRemark(): void {
    this.remark.value = "";
    this.remark.blur();
    this.remarkForm.hidden = true;
  }

  private offerToApproveRest(): void {
    const { remaining } = this.walk;
    const approve = () => void this.walk.decideAll(remaining, { decision: "approve" });
    advise(`This approves ${describeWork(remaining)} without showing them one by one.`, { "Approve them": approve });
  }

  /** The shape's class becomes the one to draw with, so that the brush corrects its outline. */
  private bringIntoView(): void {
    const { drawing } = this;
    const [work] = this.walk.current;
    if (work && isShape(work)) {
      const shapeClass = drawing.classes.get(work.class_id);
      if (shapeClass) drawing.classes.activate(shapeClass);
      drawing.bringIntoView(work);
      drawing.selection.chooseAll(this.walk.current.map(({ id }) => String(id)));
      return;
    }
    drawing.selection.choose(null);
    if (work) drawing.slideMap.fit();
  }

  private render(): void {
    const { walk } = this;
    const { count } = walk.waiting;
    byId("waiting-work").hidden = !count || walk.isOpen;
    byId("waiting-count").textContent = count.toLocaleString("en");
    this.card.hidden = !walk.isOpen || this.isCovered;
    const current = this.card.hidden ? [] : walk.current;
    this.mark(current);
    if (this.card.hidden) return;
    const { remaining } = walk;
    this.card.ariaBusy = String(walk.isBusy);
    byId("approval-title").textContent = this.titleOf(current);
    byId("approval-count").textContent = walk.isAtEnd ? "" : `${remaining.length.toLocaleString("en")} to go`;
    showNotice("approval-how", this.adviceOn(current));
    byId("approval-note").textContent = walk.note;
    // Disabled and not hidden, so that no other button moves under her finger.
    for (const control of this.card.querySelectorAll<HTMLButtonElement>("[data-decides]")) {
      control.hidden = walk.isAtEnd;
      control.disabled = !current.length;
    }
    const label = current.find(isLabel);
    byId("approval-corrections").hidden = !label;
    for (const control of this.card.querySelectorAll<HTMLElement>("[data-correction]"))
      control.hidden = control.dataset.correction === label?.answer;
    byId("approval-skip").hidden = walk.isAtEnd;
    byId("approval-rest").hidden = walk.isAtEnd;
    byId<HTMLButtonElement>("approval-rest").disabled = !remaining.length;
    byId("approval-next-slide").hidden = !walk.isAtEnd;
    byId("approval-again").hidden = !walk.isAtEnd || !count;
    byId<HTMLButtonElement>("approval-undo").disabled = !walk.canUndo;
  }

  private mark([work, another]: Work[]): void {
    const single = another ? undefined : work;
    if (single === this.shown) return;
    this.shown = single;
    this.marks.clear();
    if (single && isShape(single)) this.marks.addFeature(bracketsAround(single.geometry));
  }

  private titleOf(current: Work[]): string {
    const [work] = current;
    const { waiting, isAtEnd, isBusy } = this.walk;
    if (isAtEnd && waiting.count) return `Still waiting on this slide: ${describeWork(waiting.all)}.`;
    if (isAtEnd) return "Nothing more waits on this slide.";
    if (!work) return isBusy ? "Saving …" : "This one no longer waits.";
    if (current.length > 1) return `${capitalised(describeWork(current))} that you have selected`;
    if (isLabel(work)) return `${work.author} has labelled this slide ${work.answer}.`;
    return `${titleOf(work, this.drawing.classes, this.setup.slide)}, by ${work.author}`;
  }

  private adviceOn([work, another]: Work[]): string {
    if (!work || another || isLabel(work)) return "";
    const returned = this.feedback.lastReturnOf(work.id);
    const since = work.approval === "returned" ? "It has not been handed in again." : "It has been handed in again.";
    if (returned) return `${returned.reviewer} returned it: “${returned.remark}” ${since}`;
    if (work.kind === "reviewed") return "Approving says that nothing is missing in it. Draw what is missing first.";
    return "To correct it first, pick its true class or use the tools.";
  }
}
