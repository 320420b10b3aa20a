/** Rectangle, reviewed region and ruler: tools defined by where a drag starts and ends. */
import { byId } from "../../shared/dom";
import { rectangle } from "../clipping";
import type { Kind } from "../types";
import { distance, type Pointer, type Tool, type Workbench } from "./tool";

const SHORTEST_DRAG_PX = 4;

export class RectangleTool implements Tool {
  private start: Pointer | null = null;

  constructor(
    private readonly bench: Workbench,
    private readonly kind: Kind,
  ) {}

  down(pointer: Pointer): void {
    this.start = pointer;
  }

  drag({ at }: Pointer): void {
    if (this.start) this.bench.sketch(rectangle(this.start.at, at), this.start.mode);
  }

  up({ at, pixel }: Pointer): void {
    if (this.start && distance(this.start.pixel, pixel) > SHORTEST_DRAG_PX) {
      this.bench.editor.draw(rectangle(this.start.at, at), this.start.mode, this.kind);
    }
    this.end();
  }

  end(): void {
    this.start = null;
    this.bench.sketch(null);
  }
}

export class Ruler implements Tool {
  private start: Pointer | null = null;

  constructor(
    private readonly bench: Workbench,
    private readonly mpp: number | null,
  ) {}

  down(pointer: Pointer): void {
    this.end();
    this.start = pointer;
  }

  drag({ at }: Pointer): void {
    if (!this.start) return;
    this.bench.sketch({ type: "LineString", coordinates: [this.start.at, at] }, "erase");
    const length = distance(this.start.at, at) * (this.mpp ?? 1);
    const metric = length >= 1000 ? `${(length / 1000).toFixed(2)} mm` : `${length.toFixed(1)} µm`;
    byId("measure").textContent = `Length ${this.mpp ? metric : `${length.toFixed(0)} px`}`;
  }

  end(): void {
    this.start = null;
    this.bench.sketch(null);
    byId("measure").textContent = "";
  }
}
