/** The selected tool, its buttons, and the preview that it shows while drawing. */
import type { LineString } from "geojson";
import Feature from "ol/Feature";
import Circle from "ol/geom/Circle";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { byId } from "../../dom";
import type { Geometry } from "../../geometry";
import { flip, toMap } from "../../slide/frame";
import type { SlideMap } from "../../slide/slideMap";
import { MEASUREMENT_COLOUR, REVIEWED_COLOUR, styleFor } from "../../slide/styles";
import type { Classes } from "../classes";
import type { Editor, Mode } from "../editor";
import { measurementStyle } from "../measurementStyle";
import type { ShapeLayer } from "../shapeLayer";
import { lengthOf, lengthText } from "../sizes";
import { RectangleTool } from "./dragging";
import { toolInput } from "./input";
import { brushDab, PaintingTool, wandDab } from "./painting";
import { PointTool } from "./point";
import { PolygonTool } from "./polygon";
import { Ruler } from "./ruler";
import type { Tool, ToolContext } from "./tool";
import { vertexEditing } from "./vertices";

const STORAGE_KEY = "coverslip-tool";
/** The tools that do not draw in the colour of the active class. */
const TOOL_COLOURS: Record<string, string> = {
  move: MEASUREMENT_COLOUR,
  reviewed: REVIEWED_COLOUR,
  ruler: MEASUREMENT_COLOUR,
  measure: MEASUREMENT_COLOUR,
  accept: MEASUREMENT_COLOUR,
};

export class Toolbox implements ToolContext {
  name = "move";
  /** Stands in for holding Shift or Alt, until another tool is selected. */
  mode: Mode = "new";
  /** Whether she holds Space. */
  panning = false;
  /** Called when a drawing tool is selected, and at the start of every stroke. */
  onUse: () => void = () => {};
  private readonly tools: Record<string, Tool>;
  private readonly diameters: Record<string, number> = { brush: 18, eraser: 24, wand: 90 };
  private readonly drawn = new Feature();
  private readonly tip = new Feature();
  private readonly allowVertexEditing: (allowed: boolean) => void;
  private readonly size = byId<HTMLInputElement>("brush-size");
  private readonly modeButtons = document.querySelectorAll<HTMLElement>("button[data-mode]");

  constructor(
    readonly slideMap: SlideMap,
    readonly editor: Editor,
    layer: ShapeLayer,
    private readonly classes: Classes,
    private readonly mpp: number | null,
    readonly keepsDistances: boolean,
  ) {
    const scale = () => slideMap.scale;
    const keepDistance = (line: LineString) => editor.addMeasurement("distance", line);
    this.tools = {
      polygon: new PolygonTool(this, "outline"),
      brush: new PaintingTool(this, brushDab),
      wand: new PaintingTool(this, wandDab),
      eraser: new PaintingTool(this, brushDab, "erase"),
      rectangle: new RectangleTool(this, "box"),
      reviewed: new RectangleTool(this, "reviewed"),
      point: new PointTool(scale, (at) => editor.addPoint(at)),
      ruler: new Ruler(this, scale, keepsDistances ? keepDistance : undefined),
      measure: new PolygonTool(this, "measuring"),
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
    for (const control of document.querySelectorAll<HTMLElement>("button[data-tool]")) {
      control.onclick = () => this.choose(control.dataset.tool ?? "move");
    }
    for (const control of this.modeButtons) {
      control.onclick = () => this.setMode(control.ariaPressed === "true" ? "new" : (control.dataset.mode as Mode));
    }
    this.size.oninput = () => this.resize(1);
    addEventListener("beforeunload", () => this.tool?.end(true));
  }

  add(name: string, tool: Tool): void {
    this.tools[name] = tool;
  }

  /** Selects the tool that she had on the last slide, if it is in this page's toolbar. */
  start(): void {
    const last = sessionStorage.getItem(STORAGE_KEY);
    this.choose(last && document.querySelector(`.tools [data-tool="${last}"]`) ? last : "move");
  }

  get tool(): Tool | undefined {
    return this.tools[this.name];
  }

  choose(name: string): void {
    this.tool?.end(true);
    this.name = name;
    byId("map").dataset.tool = name;
    sessionStorage.setItem(STORAGE_KEY, name);
    for (const control of document.querySelectorAll<HTMLElement>("button[data-tool]")) {
      control.ariaPressed = String(control.dataset.tool === name);
    }
    this.setMode("new");
    this.allowVertexEditing(name === "move");
    this.tip.setGeometry(undefined);
    if (this.tool) this.onUse();
    byId("brush-size-box").hidden = !this.tool?.sized;
    this.size.valueAsNumber = this.diameters[name] ?? 0;
    for (const [toolName, tool] of Object.entries(this.tools)) tool.setSelected?.(toolName === name);
  }

  setMode(mode: Mode): void {
    this.mode = mode;
    for (const control of this.modeButtons) {
      control.hidden = !control.dataset.for?.split(" ").includes(this.name);
      control.ariaPressed = String(control.dataset.mode === mode);
    }
  }

  setPanning(panning: boolean): void {
    this.panning = panning;
    this.allowVertexEditing(this.name === "move" && !panning);
    byId("map").classList.toggle("panning", panning);
  }

  resize(factor: number): void {
    if (!this.tool?.sized) return;
    const diameter = this.size.valueAsNumber * factor;
    this.size.valueAsNumber = factor > 1 ? Math.ceil(diameter) : Math.floor(diameter);
    this.diameters[this.name] = this.size.valueAsNumber;
    (this.tip.getGeometry() as Circle | undefined)?.setRadius(this.radius() * this.slideMap.scale);
  }

  radius(): number {
    return (this.diameters[this.name] ?? 0) / 2;
  }

  sketch(geometry: Geometry | null, mode: Mode = "new"): void {
    const drawing = TOOL_COLOURS[this.name] ?? this.classes.active.colour;
    const appearance = {
      colour: mode === "erase" ? "#ffffff" : drawing,
      width: 2,
      fill: this.tool?.sized ? 0.3 : undefined,
    };
    const isDistance = this.name === "ruler" && geometry?.type === "LineString";
    const look = { name: "", width: appearance.width, mpp: this.mpp };
    this.drawn.setStyle((feature, scale) =>
      isDistance ? measurementStyle(feature, scale, look) : styleFor(appearance, feature, scale),
    );
    byId("measure").textContent = isDistance ? `Length ${lengthText(lengthOf(geometry), this.mpp)}` : "";
    this.drawn.setGeometry(geometry ? toMap(geometry) : undefined);
  }
}
