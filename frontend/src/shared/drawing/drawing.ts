/** A slide to draw on: its shapes, tools and keys, kept in step with the server. */
import { checkAccess } from "../access";
import { ApiError } from "../api";
import type { Shape, ShapeClass } from "../apiTypes";
import { ChannelPanel } from "../channels/channelPanel";
import { byId } from "../dom";
import type { XY } from "../geometry";
import { type Bindings, listenToKeys } from "../keys";
import type { Edit } from "../outbox";
import type { Setup } from "../setup";
import { PAGING, panAndZoom, toggle } from "../slide/navigation";
import { SlideMap } from "../slide/slideMap";
import { editOutbox } from "../userOutboxes";
import { ViewPanel } from "../view/viewPanel";
import { Classes } from "./classes";
import { showClassList } from "./classList";
import { ClickTool } from "./click/clickTool";
import { ClickOutliner } from "./click/outliner";
import { ViewPreparation } from "./click/preparation";
import { outlineServer } from "./click/server";
import { ConflictView } from "./conflictView";
import { Editor } from "./editor";
import { EditReports } from "./editReports";
import { Hiding } from "./hiding";
import { Joining } from "./joining";
import { ShapeList } from "./list/shapeList";
import { messages, toast } from "./messages";
import { Refusals } from "./refusals";
import { ReviewedRegions } from "./reviewedRegions";
import { SavePanel } from "./savePanel";
import { SaveState } from "./saveState";
import { selectOnSlide } from "./selecting";
import { Selection } from "./selection";
import { SelectionPanel } from "./selectionPanel";
import { ShapeLayer } from "./shapeLayer";
import { Shapes } from "./shapes";
import { Toolbox } from "./tools/toolbox";

const POLL_MS = 1500;
const BUTTONS = { undo: "Ctrl+Z", redo: "Ctrl+Shift+Z", fit: "Home", "show-keys": "?" };

/** What a page adds to the drawing. */
export interface PageHooks {
  keys: Bindings;
  /** The keys of a card that is open, which come before all others. */
  cardKeys?(): Bindings;
  /** Asks the server what has changed. */
  fetchChanges(): Promise<void>;
  /** A class's key. True where the page has used it for something else than drawing. */
  takeClass?(picked: ShapeClass): boolean;
  /** A click with the Move tool. */
  clicked?(at: XY): void;
  /** Called on Escape, and when a drawing tool is selected. */
  dismiss?(): void;
  /** Called on Escape alone. */
  escaped?(): void;
  saved?(edit: Edit, answer: unknown): void;
  /** Called whenever an edit joins or leaves the outbox, or is refused. */
  waitingChanged?(): void;
}

export class Drawing {
  readonly outbox = editOutbox();
  readonly classes: Classes;
  readonly slideMap: SlideMap;
  readonly viewPanel = new ViewPanel();
  readonly channels: ChannelPanel;
  readonly shapes: Shapes;
  /** The page puts it on the map, above its own layers. */
  readonly shapeLayer: ShapeLayer;
  readonly joining: Joining;
  readonly editor: Editor;
  readonly outliner: ClickOutliner;
  readonly toolbox: Toolbox;
  readonly hiding: Hiding;
  readonly selection: Selection;
  readonly regions: ReviewedRegions;
  readonly reports: EditReports;
  private readonly refusals: Refusals;
  private readonly saveState: SaveState;
  private readonly savePanel: SavePanel;
  private fetchChanges: PageHooks["fetchChanges"] = async () => {};
  /** The address as the page was opened. It is dropped once the shape that it may name has been looked for. */
  private address: URL | null = new URL(location.href);
  private timer: ReturnType<typeof setTimeout> | undefined;

  /** `tiles/` and `shapes/` lie under `root`; `ID/history/` lies under `histories`. */
  constructor(setup: Setup, root: string, histories: string, { keepsDistances = true } = {}) {
    const { slide } = setup;
    this.classes = new Classes(setup.classes, sessionStorage);
    this.slideMap = new SlideMap(slide, `${root}tiles/`);
    this.viewPanel.control(this.slideMap, slide.id);
    this.channels = new ChannelPanel(setup, this.slideMap);
    this.channels.start();
    this.shapes = new Shapes(setup, this.outbox, `${root}shapes/`);
    this.reports = new EditReports(this.shapes, this.classes, messages);
    this.hiding = new Hiding(this.shapes);
    this.selection = new Selection(this.shapes, this.classes, this.reports, messages, this.hiding);
    this.regions = new ReviewedRegions(slide, this.shapes, this.selection, this.reports, messages);
    this.shapeLayer = new ShapeLayer(this.shapes, this.classes, this.selection, this.slideMap.focus, slide.mpp);
    this.joining = new Joining(this.shapes, this.shapeLayer, setup.marksObjects);
    this.editor = new Editor(slide, this.shapes, this.shapeLayer, this.classes, this.regions, this.joining, messages);
    const server = outlineServer(root);
    this.outliner = new ClickOutliner(server, this, messages);
    this.toolbox = new Toolbox(this.slideMap, this.editor, this.shapeLayer, this.classes, slide.mpp, keepsDistances);
    this.toolbox.add("click", new ClickTool(this, new ViewPreparation(server)));
    this.refusals = new Refusals(this.outbox, this.shapes, this.classes, messages);
    this.saveState = new SaveState(this.outbox);
    this.savePanel = new SavePanel(this.saveState, this.refusals, new ConflictView(this.slideMap, this.classes));
    new SelectionPanel(this.shapes, this.selection, this.classes, slide, histories).listen();
    new ShapeList(this, slide).listen();
  }

  async start(page: PageHooks): Promise<void> {
    const { outbox, shapes } = this;
    this.fetchChanges = page.fetchChanges;
    this.toolbox.start();
    this.listen(page);
    await outbox.load();
    shapes.showWaiting();
    page.waitingChanged?.();
    outbox.onChange = () => {
      this.showSaving();
      page.waitingChanged?.();
    };
    outbox.onSaved = (edit, answer) => {
      this.reports.saved(edit, answer);
      page.saved?.(edit, answer);
    };
    void outbox.flush();
    void this.poll();
  }

  async poll(): Promise<void> {
    try {
      if (document.hidden) return;
      await this.fetchChanges();
      this.followAddress();
      if (this.saveState.connection !== "online") this.slideMap.retryTiles();
      if (this.saveState.connection === "signed-out") await checkAccess();
      this.saveState.connection = "online";
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.saveState.connection = [401, 403, 404].includes(error.status) ? "signed-out" : "offline";
      if (this.saveState.connection === "signed-out") await checkAccess();
    } finally {
      this.showSaving();
      clearTimeout(this.timer);
      this.timer = setTimeout(() => void this.poll(), POLL_MS);
    }
  }

  /** Sends what waits. False if a click or an edit is still not stored. */
  async saveAll(): Promise<boolean> {
    await this.outliner.finish();
    await this.outbox.flush();
    return !this.outliner.isWaiting && this.outbox.edits.length === 0;
  }

  /** Turns the shapes on. True if she had turned them off. */
  showShapes(): boolean {
    const wereOff = !this.shapeLayer.layer.getVisible();
    if (wereOff) byId("show-shapes").click();
    return wereOff;
  }

  /** Brings a shape into view and into focus, and selects it. */
  goTo(shape: Shape): void {
    this.bringIntoView(shape);
    this.selection.choose(shape.id);
  }

  bringIntoView({ geometry, plane }: Shape): void {
    const { slideMap } = this;
    this.showShapes();
    if (!slideMap.focus.shows(plane)) slideMap.focus.show(plane);
    slideMap.showClosely(geometry);
  }

  /** An address with `?shape=` leads to that shape. If it also has a view, as after a reload, the view stays. */
  private followAddress(): void {
    const { address } = this;
    this.address = null;
    const id = address?.searchParams.get("shape");
    if (!id) return;
    const shape = this.shapes.all.get(id.toLowerCase());
    if (address?.hash) {
      if (shape && this.slideMap.isInView(shape.geometry)) this.selection.choose(shape.id);
    } else if (shape) {
      this.goTo(shape);
    }
    if (!shape) toast("The shape that the link names is not on this slide.");
    else if (shape.deleted) toast("The shape that the link names has been deleted.");
  }

  private removeSelected(): void {
    if (this.shapeLayer.layer.getVisible()) this.selection.remove();
    else if (this.selection.all.length) toast("Nothing was deleted, because the shapes are hidden. A shows them.");
  }

  private showSaving(): void {
    this.refusals.update();
    this.savePanel.show();
  }

  private listen(page: PageHooks): void {
    const { classes, shapes, shapeLayer, toolbox, selection } = this;
    const bindings = { ...this.keys(page), ...page.keys };
    this.listenToKeys(page, bindings);
    // A button only ever chooses a class. It never answers a question that stands elsewhere on the page.
    showClassList(classes, (picked) => this.pickClass(picked));
    classes.onEdited(() => shapeLayer.layer.changed());
    toolbox.onUse = () => {
      this.viewPanel.giveWay();
      page.dismiss?.();
      selection.release();
      if (toolbox.name !== "ruler" || toolbox.keepsDistances) this.showShapes();
    };
    selectOnSlide(this, (at) => page.clicked?.(at));
    shapes.onLocked = toast;
    this.regions.showShapes = () => this.showShapes();
    this.hiding.onReveal = () => toast("The hidden shapes that are like this one are shown again.");
    const showHistory = () => {
      byId<HTMLButtonElement>("undo").disabled = !shapes.canUndo && !this.outliner.isWaiting;
      byId<HTMLButtonElement>("redo").disabled = !shapes.canRedo;
    };
    shapes.onChange(showHistory);
    this.outliner.onChange(showHistory);
  }

  private pickClass(picked: ShapeClass): void {
    const isShown = this.shapeLayer.layer.getVisible();
    this.selection.pickClass(picked, ({ geometry }) => isShown && this.slideMap.isInView(geometry));
  }

  private listenToKeys(page: PageHooks, bindings: Bindings): void {
    const { classes, slideMap, toolbox } = this;
    const classKey = (picked: ShapeClass) => {
      if (!page.takeClass?.(picked)) this.pickClass(picked);
    };
    /** These may be held down. A held Y or X would decide findings that the user has never seen. */
    const repeatable: Bindings = {
      "[": () => toolbox.resize(0.85),
      "]": () => toolbox.resize(1.18),
      ...panAndZoom(slideMap),
    };
    for (const control of document.querySelectorAll<HTMLElement>("button[data-tool]")) {
      bindings[control.dataset.key ?? ""] = () => control.click();
    }
    for (const [id, key] of Object.entries(BUTTONS)) byId(id).onclick = () => bindings[key]?.();
    listenToKeys(
      (name, repeated) => {
        if (toolbox.tool?.key?.(name)) return true;
        const picked = classes.list.find((shapeClass) => shapeClass.key === name);
        const action = picked
          ? () => classKey(picked)
          : (page.cardKeys?.()[name] ?? repeatable[name] ?? bindings[name]);
        if (!repeated || name in repeatable) action?.();
        return action !== undefined;
      },
      (panning) => toolbox.setPanning(panning),
    );
  }

  private keys(page: PageHooks): Bindings {
    const { shapes, shapeLayer, toolbox, selection } = this;
    return {
      A: toggle("show-shapes", (on) => shapeLayer.layer.setVisible(on)),
      F: toggle("fill-shapes", (on) => {
        shapeLayer.filled = on;
        shapeLayer.layer.changed();
      }),
      "Ctrl+Z": () => {
        const removedVertex = toolbox.tool?.key?.("Backspace");
        if (!removedVertex && !this.outliner.takeBack()) explainIfBlocked(shapes.undo());
      },
      "Ctrl+Shift+Z": () => explainIfBlocked(shapes.redo()),
      "Ctrl+Y": () => explainIfBlocked(shapes.redo()),
      // A habit from QuPath, which would open the browser's dialogue for saving the page.
      "Ctrl+S": () => toast("There is no need: every edit is saved as you make it. The top bar shows the state."),
      Delete: () => this.removeSelected(),
      Backspace: () => {
        if (toolbox.name === "move") this.removeSelected();
      },
      Escape: () => {
        toolbox.tool?.end(false);
        toolbox.setMode("new");
        page.dismiss?.();
        page.escaped?.();
        selection.choose(null);
      },
      Home: () => this.slideMap.fit(),
      "?": () => byId<HTMLDialogElement>("keys").showModal(),
      ...this.viewPanel.keys,
      ...PAGING,
    };
  }
}

function explainIfBlocked(done: boolean): void {
  if (!done)
    toast(
      "That step stays, because a colleague has changed the shape since, or it has been approved. Its history has every version.",
    );
}
