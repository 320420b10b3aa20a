/** Shows on the slide what the queue asks about: a square or a ring, and the proposals that are open. */
import { getCenter, getHeight, getWidth } from "ol/extent";
import Feature from "ol/Feature";
import Circle from "ol/geom/Circle";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { Fill, Stroke, Style } from "ol/style";
import type { ReviewItem } from "../../shared/apiTypes";
import type { Classes } from "../../shared/drawing/classes";
import type { Geometry } from "../../shared/geometry";
import { toMap } from "../../shared/slide/frame";
import { SlideText } from "../../shared/slide/mirror";
import { type Appearance, CASING, MODEL_COLOUR, styleFor } from "../../shared/slide/styles";
import type { Proposal } from "./cellPicker";

const FRAME: Appearance = { colour: "#ffffff", width: 2 };
const PROPOSAL: Appearance = { colour: MODEL_COLOUR, width: 2.5 };
const PICKED: Appearance = { colour: "#ffffff", width: 3.5 };
const DASH = [7, 4];
const TISSUE_FILL = 0.22;
/** The gap between a finding and its ring, in screen pixels. */
const RING_GAP_PX = 26;
const CELL_RING_GAP_PX = 14;

export class QueueMarks {
  private readonly source = new VectorSource();
  readonly layer = new VectorLayer({ source: this.source, zIndex: 8 });

  constructor(private readonly classes: Classes) {}

  show(item: ReviewItem | null, picked: Proposal | null): void {
    this.source.clear();
    if (!item || item.kind === "slide") return;
    if (item.kind === "finding") this.addRing(item.geometry, RING_GAP_PX);
    else this.add(item.geometry, FRAME);
    if (item.focus) this.addRing(item.focus, CELL_RING_GAP_PX);
    const differ = new Set(item.proposals.map((proposal) => proposal.class_id)).size > 1;
    for (const { geometry, class_id } of item.proposals) {
      const { name = "", key = "", colour = MODEL_COLOUR } = this.classes.get(class_id) ?? {};
      const dashed = { colour, width: 2, dash: DASH, hollow: true };
      if (item.kind === "tissue") this.add(geometry, { ...dashed, fill: TISSUE_FILL }, name);
      // A cell has no room for a name, so it shows its class's key.
      else if (item.kind === "cells") this.add(geometry, dashed, key.replace("Shift+", "⇧") || name.slice(0, 3));
      else this.add(geometry, PROPOSAL, differ ? name : "");
    }
    if (picked) this.add(picked.geometry, PICKED);
  }

  private add(geometry: Geometry, appearance: Appearance, name = ""): void {
    const feature = new Feature(toMap(geometry));
    const caption = name ? [captionStyle(name, appearance, geometry)] : [];
    feature.setStyle((styled, scale) => [...styleFor(appearance, styled, scale), ...caption]);
    this.source.addFeature(feature);
  }

  private addRing(geometry: Geometry, gap: number): void {
    const finding = toMap(geometry);
    const extent = finding.getExtent();
    const radius = Math.hypot(getWidth(extent), getHeight(extent)) / 2;
    const feature = new Feature(finding);
    feature.setStyle((_, scale) => {
      const ring = new Circle(getCenter(extent), radius + gap * scale);
      const styles = styleFor(FRAME, new Feature(ring), scale).map((style) => style.clone());
      for (const style of styles) style.setGeometry(ring);
      return styles;
    });
    this.source.addFeature(feature);
  }
}

/** A dashed area has its caption inside, and only on the parts that have room for it. */
function captionStyle(name: string, { dash, fill }: Appearance, { type }: Geometry): Style {
  const offsetOfDashed = type === "Point" ? -15 : 0;
  const text = new SlideText({
    text: name,
    font: "13px sans-serif",
    offsetY: dash ? offsetOfDashed : -20,
    overflow: !fill,
    fill: new Fill({ color: dash ? "#ffffff" : MODEL_COLOUR }),
    stroke: new Stroke({ color: CASING, width: 3 }),
  });
  return new Style({ text });
}
