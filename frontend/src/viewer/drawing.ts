/** A slide to draw on: its shapes, tools and keys, kept in step with the server. */
import { checkAccess } from "../shared/access";
import { ApiError } from "../shared/api";
import { byId } from "../shared/dom";
import { ownOutbox } from "../shared/ownOutbox";
import { Classes } from "./classes";
import { Editor } from "./editor";
import { flip } from "./frame";
import { type Bindings, listenToKeys } from "./keys";
import { toast } from "./messages";
import { PAGING, panAndZoom, toggle } from "./navigation";
import { REACH_PX } from "./reach";
import { SaveState } from "./saveState";
import { SelectionPanel } from "./selectionPanel";
import { ShapeLayer } from "./shapeLayer";
import { Shapes } from "./shapes";
import { SlideMap } from "./slideMap";
import { Toolbox } from "./tools/toolbox";
import type { Setup, Shape, ShapeClass, XY } from "./types";

const POLL_MS = 1500;
const BUTTONS = { undo: "Ctrl+Z", redo: "Ctrl+Shift+Z", fit: "Home", "show-keys": "?" };

/** What a page adds to the drawing. */
export interface Extras {
  keys: Bindings;
  /** Asks the server what has changed. */
  look(): Promise<void>;
  /** True where the page has used the class for something else than drawing. */
  takeClass?(picked: ShapeClass): boolean;
  /** A click with the Move tool. */
  clicked?(at: XY): void;
  /** She has pressed Escape or turned to a drawing tool. */
  dismiss?(): void;
  saved?(url: string, answer: unknown): void;
}

export class Drawing {
  readonly outbox = ownOutbox();
  readonly classes: Classes;
  readonly slideMap: SlideMap;
  readonly shapes: Shapes;
  /** The page puts it on the map, above its own layers. */
  readonly shapeLayer: ShapeLayer;
  readonly editor: Editor;
  readonly toolbox: Toolbox;
  private readonly selection: SelectionPanel;
  private readonly saveState: SaveState;
  private look: Extras["look"] = async () => {};
  private timer: ReturnType<typeof setTimeout> | undefined;

  /** `tiles/` and `shapes/` lie under `root`; `ID/history/` lies under `histories`. */
  constructor(setup: Setup, root: string, histories: string) {
    const { slide } = setup;
    this.classes = new Classes(setup.classes);
    this.slideMap = new SlideMap(slide, `${root}tiles/`);
    this.shapes = new Shapes(setup, this.outbox, `${root}shapes/`);
    this.shapeLayer = new ShapeLayer(this.shapes, this.classes, this.slideMap.focus);
    this.editor = new Editor(slide, this.shapes, this.shapeLayer, this.classes);
    this.toolbox = new Toolbox(this.slideMap, this.editor, this.shapeLayer, this.classes, slide.mpp);
    this.selection = new SelectionPanel(this.shapes, this.shapeLayer, this.classes, slide.mpp, histories);
    this.saveState = new SaveState(this.outbox, this.shapes, this.classes);
  }

  async start(page: Extras): Promise<void> {
    const { outbox, shapes } = this;
    this.look = page.look;
    this.listen(page);
    await outbox.load();
    shapes.showWaiting();
    outbox.onChange = () => this.saveState.show();
    outbox.onSaved = ({ url }, answer) => {
      if (shapes.idOf(url)) shapes.receive([answer as Shape]);
      page.saved?.(url, answer);
    };
    void outbox.flush();
    void this.poll();
  }

  async poll(): Promise<void> {
    try {
      if (document.hidden) return;
      await this.look();
      if (this.saveState.connection !== "online") this.slideMap.retryTiles();
      if (this.saveState.connection === "signed-out") await checkAccess();
      this.saveState.connection = "online";
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.saveState.connection = [401, 403, 404].includes(error.status) ? "signed-out" : "offline";
      if (this.saveState.connection === "signed-out") await checkAccess();
    } finally {
      this.saveState.show();
      clearTimeout(this.timer);
      this.timer = setTimeout(() => void this.poll(), POLL_MS);
    }
  }

  private listen(page: Extras): void {
    const { classes, slideMap, shapes, shapeLayer, toolbox } = this;
    const bindings = { ...this.keys(page), ...page.keys };
    /** These may be held down. A held Y or X would settle findings that she has never seen. */
    const repeatable: Bindings = {
      "[": () => toolbox.resize(0.85),
      "]": () => toolbox.resize(1.18),
      ...panAndZoom(slideMap),
    };
    for (const each of document.querySelectorAll<HTMLElement>("button[data-tool]")) {
      bindings[each.dataset.key ?? ""] = () => each.click();
    }
    for (const [id, key] of Object.entries(BUTTONS)) byId(id).onclick = () => bindings[key]?.();
    listenToKeys(
      (name, repeated) => {
        if (toolbox.tool?.key?.(name)) return true;
        const picked = classes.list.find((each) => each.key === name);
        const action = picked ? () => classes.onPick(picked) : (repeatable[name] ?? bindings[name]);
        if (!repeated || name in repeatable) action?.();
        return action !== undefined;
      },
      (panning) => toolbox.setPanning(panning),
    );

    classes.onEdited = () => shapeLayer.layer.changed();
    classes.onPick = (picked) => {
      if (page.takeClass?.(picked)) return;
      classes.activate(picked);
      // With a drawing tool she is choosing for the next shape; the last one merely happens to be selected still.
      if (toolbox.name === "move") this.selection.reclassify(picked.id);
    };
    toolbox.onUse = () => {
      page.dismiss?.();
      if (!shapeLayer.layer.getVisible() && toolbox.name !== "ruler") bindings.A?.();
    };
    slideMap.map.on("click", ({ coordinate, originalEvent }) => {
      if (toolbox.name !== "move" || originalEvent.altKey || toolbox.mode === "erase") return;
      const at = flip(coordinate);
      const met = shapeLayer.layer.getVisible() ? shapeLayer.at(at, REACH_PX.shape * slideMap.scale) : [];
      const shape = met.find(({ plane }) => slideMap.focus.shows(plane)) ?? met[0];
      shapeLayer.select(shape?.id ?? null);
      page.clicked?.(at);
    });
    shapes.onChange(() => {
      byId<HTMLButtonElement>("undo").disabled = !shapes.canUndo;
      byId<HTMLButtonElement>("redo").disabled = !shapes.canRedo;
    });
  }

  private keys(page: Extras): Bindings {
    const { shapes, shapeLayer, toolbox, selection } = this;
    return {
      A: toggle("show-shapes", (on) => shapeLayer.layer.setVisible(on)),
      F: toggle("fill-shapes", (on) => {
        shapeLayer.filled = on;
        shapeLayer.layer.changed();
      }),
      "Ctrl+Z": () => toolbox.tool?.key?.("Backspace") || undoOrRedo(shapes.undo()),
      "Ctrl+Shift+Z": () => undoOrRedo(shapes.redo()),
      "Ctrl+Y": () => undoOrRedo(shapes.redo()),
      // A habit from QuPath, which would open the browser's dialogue for saving the page.
      "Ctrl+S": () => toast("There is no need: every edit is saved as you make it. The top bar shows the state."),
      Delete: () => selection.remove(),
      Backspace: () => toolbox.name === "move" && selection.remove(),
      Escape: () => {
        toolbox.tool?.end(false);
        toolbox.setMode("new");
        page.dismiss?.();
        shapeLayer.select(null);
      },
      Home: () => this.slideMap.fit(),
      "?": () => byId<HTMLDialogElement>("keys").showModal(),
      ...PAGING,
    };
  }
}

function undoOrRedo(done: boolean): void {
  if (!done) toast("That step stays, because a colleague has changed the shape since. Its history has every version.");
}
