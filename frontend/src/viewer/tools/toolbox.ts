/** Which tool is in hand, and what it shows while drawing. */
import Feature from "ol/Feature";
import Circle from "ol/geom/Circle";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { byId } from "../../shared/dom";
import type { Classes } from "../classes";
import type { Editor, Mode } from "../editor";
import { flip, toMap } from "../frame";
import type { ShapeLayer } from "../shapeLayer";
import type { SlideMap } from "../slideMap";
import { REVIEWED_COLOUR, styleFor } from "../styles";
import type { Geometry } from "../types";
import { RectangleTool, Ruler } from "./dragging";
import { toolInput } from "./input";
import { brushDab, PaintingTool, wandDab } from "./painting";
import { PolygonTool } from "./polygon";
import type { Tool, Workbench } from "./tool";
import { vertexEditing } from "./vertices";

const REMEMBERED = "coverslip-tool";

export class Toolbox implements Workbench {
  name = "move";
  /** Stands in for holding Shift or Alt, until she takes another tool. */
  mode: Mode = "new";
  /** Called when she takes a drawing tool, and at each stroke. */
  onUse: () => void = () => {};
  private readonly tools: Record<string, Tool>;
  private readonly diameters: Record<string, number> = { brush: 18, eraser: 24, wand: 90 };
  private readonly drawn = new Feature();
  private readonly tip = new Feature();
  private readonly allowVertexEditing: (allowed: boolean) => void;
  private readonly size = byId<HTMLInputElement>("brush-size");
  private readonly modeButtons = document.querySelectorAll<HTMLElement>("button[data-mode]");
  private panning = false;

  constructor(
    readonly slideMap: SlideMap,
    readonly editor: Editor,
    layer: ShapeLayer,
    private readonly classes: Classes,
    mpp: number | null,
  ) {
    this.tools = {
      polygon: new PolygonTool(this),
      brush: new PaintingTool(this, brushDab),
      wand: new PaintingTool(this, wandDab),
      eraser: new PaintingTool(this, brushDab, "erase"),
      rectangle: new RectangleTool(this, "box"),
      reviewed: new RectangleTool(this, "reviewed"),
      point: { up: ({ at }) => editor.addPoint(at), end: () => {} },
      ruler: new Ruler(this, mpp),
    };
    const { map } = slideMap;
    this.tip.setStyle((feature) => styleFor({ colour: "#ffffff", width: 1 }, feature, 0));
    const source = new VectorSource({ features: [this.drawn, this.tip], useSpatialIndex: false });
    map.addLayer(new VectorLayer({ source, zIndex: 10, updateWhileInteracting: true, updateWhileAnimating: true }));
    this.allowVertexEditing = vertexEditing(map, layer, editor, () => this.mode === "erase");
    map.addInteraction(
      toolInput({
        ready: () => (this.panning ? undefined : this.tool),
        mode: () => this.mode,
        began: () => this.onUse(),
        moved: ({ at }) =>
          this.tip.setGeometry(this.tool?.sized ? new Circle(flip(at), this.radius() * slideMap.scale) : undefined),
      }),
    );
    byId("map").addEventListener("pointerleave", () => this.tip.setGeometry(undefined));
    for (const each of document.querySelectorAll<HTMLElement>("button[data-tool]")) {
      each.onclick = () => this.choose(each.dataset.tool ?? "move");
    }
    for (const each of this.modeButtons) {
      each.onclick = () => this.setMode(each.ariaPressed === "true" ? "new" : (each.dataset.mode as Mode));
    }
    this.size.oninput = () => this.resize(1);
    addEventListener("beforeunload", () => this.tool?.end(true));
    const last = sessionStorage.getItem(REMEMBERED);
    this.choose(last && document.querySelector(`button[data-tool="${last}"]`) ? last : "move");
  }

  get tool(): Tool | undefined {
    return this.tools[this.name];
  }

  choose(name: string): void {
    this.tool?.end(true);
    this.name = byId("map").dataset.tool = name;
    sessionStorage.setItem(REMEMBERED, name);
    for (const each of document.querySelectorAll<HTMLElement>("button[data-tool]")) {
      each.ariaPressed = String(each.dataset.tool === name);
    }
    this.setMode("new");
    this.allowVertexEditing(name === "move");
    this.tip.setGeometry(undefined);
    if (this.tool) this.onUse();
    byId("brush-size-box").hidden = !this.tool?.sized;
    this.size.valueAsNumber = this.diameters[name] ?? 0;
  }

  setMode(mode: Mode): void {
    this.mode = mode;
    for (const each of this.modeButtons) {
      each.hidden = !each.dataset.for?.split(" ").includes(this.name);
      each.ariaPressed = String(each.dataset.mode === mode);
    }
  }

  setPanning(panning: boolean): void {
    this.panning = panning;
    this.allowVertexEditing(this.name === "move" && !panning);
    byId("map").classList.toggle("panning", panning);
  }

  resize(factor: number): void {
    if (!this.tool?.sized) return;
    this.size.valueAsNumber = (factor > 1 ? Math.ceil : Math.floor)(this.size.valueAsNumber * factor);
    this.diameters[this.name] = this.size.valueAsNumber;
    (this.tip.getGeometry() as Circle | undefined)?.setRadius(this.radius() * this.slideMap.scale);
  }

  radius(): number {
    return (this.diameters[this.name] ?? 0) / 2;
  }

  sketch(geometry: Geometry | null, mode: Mode = "new"): void {
    const drawing = this.name === "reviewed" ? REVIEWED_COLOUR : this.classes.active.colour;
    const look = { colour: mode === "erase" ? "#ffffff" : drawing, width: 2, fill: this.tool?.sized ? 0.3 : undefined };
    this.drawn.setStyle((feature, resolution) => styleFor(look, feature, resolution));
    this.drawn.setGeometry(geometry ? toMap(geometry) : undefined);
  }
}
