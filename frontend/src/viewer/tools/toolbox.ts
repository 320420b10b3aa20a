/** Which tool is in hand, and the way from pointer events to it. */
import Feature from "ol/Feature";
import Circle from "ol/geom/Circle";
import type Modify from "ol/interaction/Modify";
import PointerInteraction from "ol/interaction/Pointer";
import VectorLayer from "ol/layer/Vector";
import type MapBrowserEvent from "ol/MapBrowserEvent";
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
import { brushDab, PaintingTool, wandDab } from "./painting";
import { PolygonTool } from "./polygon";
import type { Pointer, Tool, Workbench } from "./tool";
import { vertexEditing } from "./vertices";

const REMEMBERED = "coverslip-tool";
const PEN_ERASER_BUTTON = 32;

export class Toolbox implements Workbench {
  name = "move";
  onUse: () => void = () => {};
  private readonly tools: Record<string, Tool>;
  private readonly diameters: Record<string, number> = { brush: 18, eraser: 24, wand: 90 };
  private readonly drawn = new Feature();
  private readonly tip = new Feature();
  private readonly modify: Modify;
  private readonly size = byId<HTMLInputElement>("brush-size");
  private panning = false;
  private penSeen = false;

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
      point: { down: ({ at }) => editor.addPoint(at), end: () => {} },
      ruler: new Ruler(this, mpp),
    };
    const { map } = slideMap;
    this.tip.setStyle((feature) => styleFor({ colour: "#ffffff", width: 1 }, feature, 0));
    const source = new VectorSource({ features: [this.drawn, this.tip], useSpatialIndex: false });
    map.addLayer(new VectorLayer({ source, zIndex: 10, updateWhileInteracting: true, updateWhileAnimating: true }));
    this.modify = vertexEditing(layer, editor);
    map.addInteraction(this.modify);
    map.addInteraction(this.interaction());
    byId("map").addEventListener("pointerleave", () => this.tip.setGeometry(undefined));
    for (const each of document.querySelectorAll<HTMLElement>("button[data-tool]")) {
      each.onclick = () => this.choose(each.dataset.tool ?? "move");
    }
    this.size.oninput = () => this.resize(1);
    addEventListener("beforeunload", () => this.tool?.end(true));
    this.choose(sessionStorage.getItem(REMEMBERED) ?? "move");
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
    this.modify.setActive(name === "move");
    this.tip.setGeometry(undefined);
    byId("brush-size-box").hidden = !this.tool?.sized;
    this.size.valueAsNumber = this.diameters[name] ?? 0;
  }

  setPanning(panning: boolean): void {
    this.panning = panning;
    this.modify.setActive(this.name === "move" && !panning);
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

  private interaction(): PointerInteraction {
    const pointer = (event: MapBrowserEvent): Pointer => {
      const { altKey, shiftKey, buttons } = event.originalEvent as PointerEvent;
      const mode = altKey || buttons & PEN_ERASER_BUTTON ? "erase" : shiftKey ? "add" : "new";
      if (this.tool?.sized) this.tip.setGeometry(new Circle(event.coordinate, this.radius() * this.slideMap.scale));
      return { at: flip(event.coordinate), pixel: event.pixel, mode };
    };
    return new PointerInteraction({
      handleDownEvent: (event) => {
        const { button, pointerType } = event.originalEvent as PointerEvent;
        this.penSeen ||= pointerType === "pen";
        // With a pen in use, fingers and palms only move the slide.
        const draws = pointerType === "touch" ? !this.penSeen : button !== 1 && button !== 2;
        if (!this.tool || this.panning || !draws) return false;
        this.onUse();
        this.tool.down(pointer(event));
        return true;
      },
      handleDragEvent: (event) => {
        if ((event.activePointers?.length ?? 1) > 1 && !this.penSeen) this.tool?.end(false);
        else this.tool?.drag?.(pointer(event));
      },
      handleUpEvent: (event) => {
        this.tool?.up?.(pointer(event));
        return false;
      },
      handleMoveEvent: (event) => {
        const at = pointer(event);
        this.tool?.hover?.(at);
      },
    });
  }
}
