/** The live preview on the page: its hatched layer, its bar, and when it is asked for. */
import { api } from "../../shared/api";
import type { Draft, Prediction } from "../../shared/apiTypes";
import { byId } from "../../shared/dom";
import type { Drawing } from "../../shared/drawing/drawing";
import { toast } from "../../shared/drawing/messages";
import { PaintedLayer } from "../../shared/drawing/paintedLayer";
import type { Area, Box, ShownView, SlideInfo } from "../../shared/geometry";
import type { Bindings } from "../../shared/keys";
import { toggle } from "../../shared/slide/navigation";
import type { FindingLayer } from "../findingLayer";
import type { Legend } from "../legend";
import type { Overlay } from "../overlay";
import { Acceptance } from "./acceptance";
import { AcceptTool } from "./acceptTool";
import { DraftFeed, type ShownDraft } from "./draftFeed";
import { paintDraft } from "./draftPainter";
import { StandIn } from "./standIn";

const STORAGE_KEY = "coverslip-live-preview";
const VERSION_CONTROLS = ["show-overlay", "show-findings", "opacity"];
const STAND_IN = "The draft replaces the overlay here. Grey rings are findings that it drops; they still count.";

export class LivePreview {
  /** The page puts it above the model's layers and below the shapes. */
  readonly layer = new PaintedLayer("painted-preview", (canvas) =>
    paintDraft(canvas, this.shown, this.drawing.classes, this.acceptance),
  );
  readonly keys: Bindings;
  private readonly standIn: StandIn;
  private readonly feed: DraftFeed;
  private readonly acceptance: Acceptance;
  private readonly acceptTool: AcceptTool;
  private readonly switch = byId<HTMLInputElement>("show-preview");
  private readonly bar = byId("preview-bar");
  /** The feed's draft without the classes that the legend hides. It stays as it is while she drags a region. */
  private shown: ShownDraft | null = null;
  private shownFrom: ShownDraft | null = null;
  private standsIn: Box | null = null;
  private shownVersion = "";
  private isCovered = false;
  private toolBefore = "move";
  private followed = { edit: 0, moves: 0 };
  /** Where the server has no preview, the bar says why only once she has asked for it. */
  private hasSwitched = false;

  constructor(
    slide: SlideInfo,
    private readonly drawing: Drawing,
    private readonly version: { legend: Legend; overlay: Overlay; findings: FindingLayer },
  ) {
    this.standIn = new StandIn(drawing.classes);
    this.acceptance = new Acceptance(drawing, slide);
    this.acceptTool = new AcceptTool(drawing.toolbox, (region) => this.acceptDragged(region));
    this.feed = new DraftFeed({
      view: () => this.view,
      ask: (view, known) => api<Draft>("POST", `/api/slides/${slide.id}/preview/`, { view, known }),
    });
    this.switch.checked = localStorage.getItem(STORAGE_KEY) !== "off";
    this.keys = {
      "Shift+P": toggle("show-preview", (on) => this.switchTo(on)),
      "Shift+T": () => this.accept(drawing.slideMap.visibleArea),
      "Shift+R": () => this.offerRegion(),
    };
    drawing.toolbox.add("accept", this.acceptTool);
    this.listen();
  }

  /** While she judges the version's findings or reads its density, the draft steps aside. */
  cover(covered: boolean): void {
    if (covered === this.isCovered) return;
    this.isCovered = covered;
    this.feed.refresh();
  }

  /** Called with the version that is on the screen. Another one, or another confidence, is shown whole. */
  show(prediction: Prediction | null, threshold: number): void {
    const shownVersion = `${prediction?.id} ${threshold}`;
    if (shownVersion !== this.shownVersion) this.giveWay();
    this.shownVersion = shownVersion;
  }

  /** Call this after each saved edit and each poll. */
  followEdits(): void {
    const { lastAnnotationEdit, hasUnsavedAnnotations, moves } = this.drawing.shapes;
    if (lastAnnotationEdit === this.followed.edit || hasUnsavedAnnotations) return;
    const byHer = moves !== this.followed.moves;
    this.followed = { edit: lastAnnotationEdit, moves };
    if (byHer) this.standIn.corrected();
    this.feed.refresh({ byHer });
  }

  leaveRegionTool(): void {
    if (this.drawing.toolbox.name === "accept") this.drawing.toolbox.choose(this.toolBefore);
  }

  private get isWanted(): boolean {
    return this.switch.checked && !this.isCovered;
  }

  private get view(): ShownView | null {
    const { slideMap } = this.drawing;
    return this.isWanted && !document.hidden && !slideMap.isMoving ? slideMap.shownView : null;
  }

  private listen(): void {
    const { slideMap, classes, shapes } = this.drawing;
    const { feed } = this;
    feed.onChange = () => this.render();
    slideMap.onRest(() => feed.refresh());
    document.addEventListener("visibilitychange", () => feed.refresh({ byHer: false }));
    this.version.legend.onChange(() => this.render(true));
    this.version.findings.isDropped = (mark) => this.standIn.drops(mark);
    for (const id of VERSION_CONTROLS) byId(id).addEventListener("input", () => this.giveWay());
    shapes.onChange(() => this.layer.repaint());
    classes.onEdited(() => this.render(true));
    byId("accept-preview").onclick = () => this.accept(slideMap.visibleArea);
    byId("accept-preview-region").onclick = () => this.offerRegion();
    this.acceptTool.onSelect = (selected) => {
      byId("accept-preview-region").ariaPressed = String(selected);
    };
  }

  private giveWay(): void {
    this.standIn.giveWay();
    this.render();
  }

  private switchTo(on: boolean): void {
    localStorage.setItem(STORAGE_KEY, on ? "on" : "off");
    this.hasSwitched = true;
    this.feed.resume();
  }

  private offerRegion(): void {
    const { toolbox } = this.drawing;
    if (toolbox.name === "accept") {
      this.leaveRegionTool();
    } else if (this.mayAccept()) {
      this.toolBefore = toolbox.name;
      toolbox.choose("accept");
      toast("Drag a rectangle around the part of the preview that is right.");
    }
  }

  /** The tool lasts for one region, so that no later drag stores anything by mistake. */
  private acceptDragged(region: Area | null): void {
    if (region) {
      if (this.mayAccept()) this.store(region);
      this.leaveRegionTool();
    }
    this.render();
  }

  private accept(region: Area): void {
    if (!this.mayAccept()) return;
    if (this.feed.hasJustChanged) toast("The preview has just changed, so nothing was stored. Look at it again.");
    else this.store(region);
  }

  private mayAccept(): boolean {
    const hasShapes = Boolean(this.shown?.shapes.length);
    if (!hasShapes) toast("No preview is shown, so there is nothing to accept.");
    return hasShapes;
  }

  private store(region: Area): void {
    if (!this.shown) return;
    this.drawing.toolbox.tool?.end(true);
    this.drawing.showShapes();
    toast(this.acceptance.accept(this.shown, region, this.drawing.slideMap.visibleArea));
  }

  private render(anew = false): void {
    if (this.acceptTool.isPressed) return;
    const { legend, overlay, findings } = this.version;
    const draft = this.isWanted ? this.feed.draft : null;
    const hasChanged = anew || draft !== this.shownFrom;
    if (hasChanged) {
      this.shownFrom = draft;
      this.shown = draft && { ...draft, shapes: draft.shapes.filter(({ class_id }) => !legend.isHidden(class_id)) };
      this.standIn.show(draft);
      if (draft) this.layer.repaint();
      else this.layer.clear();
    }
    const { bounds } = this.standIn;
    if (bounds !== this.standsIn || (bounds && hasChanged)) {
      overlay.leaveOut(bounds);
      findings.layer.repaint();
    }
    this.standsIn = bounds;
    this.showBar();
  }

  private showBar(): void {
    const { feed, shown, bar } = this;
    const hasShapes = Boolean(shown?.shapes.length);
    const standIn = this.standsIn ? STAND_IN : "";
    const note = feed.problem || [shown?.note, standIn].join(" ").trim();
    bar.hidden = !this.isWanted || (feed.isOff && !this.hasSwitched) || !(shown || note);
    bar.ariaBusy = String(feed.isBehind);
    bar.dataset.sequence = String(shown?.sequence ?? "");
    setText("preview-note", note);
    setText("preview-basis", shown?.based_on ? `from version ${shown.based_on}` : "");
    byId("preview-actions").hidden = !hasShapes;
  }
}

/** Text that is set again would be read aloud again. */
function setText(id: string, text: string): void {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}
