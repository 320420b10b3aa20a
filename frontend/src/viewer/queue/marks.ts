/** Shows on the slide what the queue asks about: a square or a ring, and the proposals that are open. */
import { getCenter, getHeight, getWidth } from "ol/extent";
import Feature from "ol/Feature";
import Circle from "ol/geom/Circle";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { Fill, Stroke, Style, Text } from "ol/style";
import type { ReviewItem } from "../../shared/apiTypes";
import type { Geometry } from "../../shared/geometry";
import { toMap } from "../../shared/slide/frame";
import { type Appearance, CASING, MODEL_COLOUR, styleFor } from "../../shared/slide/styles";

const FRAME: Appearance = { colour: "#ffffff", width: 2 };
const PROPOSAL: Appearance = { colour: MODEL_COLOUR, width: 2.5 };
/** The gap between a finding and its ring, in screen pixels. */
const RING_GAP_PX = 26;

export class QueueMarks {
  private readonly source = new VectorSource();
  readonly layer = new VectorLayer({ source: this.source, zIndex: 8 });

  constructor(private readonly nameOf: (classId: number) => string) {}

  show(item: ReviewItem | null): void {
    this.source.clear();
    if (!item) return;
    if (item.kind === "place") this.add(item.geometry, FRAME);
    if (item.kind === "finding") this.addRing(item.geometry);
    const differ = new Set(item.proposals.map((proposal) => proposal.class_id)).size > 1;
    for (const proposal of item.proposals) {
      this.add(proposal.geometry, PROPOSAL, differ ? this.nameOf(proposal.class_id) : "");
    }
  }

  private add(geometry: Geometry, appearance: Appearance, name = ""): void {
    const feature = new Feature(toMap(geometry));
    const caption = name ? [captionStyle(name)] : [];
    feature.setStyle((styled, scale) => [...styleFor(appearance, styled, scale), ...caption]);
    this.source.addFeature(feature);
  }

  private addRing(geometry: Geometry): void {
    const finding = toMap(geometry);
    const extent = finding.getExtent();
    const radius = Math.hypot(getWidth(extent), getHeight(extent)) / 2;
    const feature = new Feature(finding);
    feature.setStyle((_, scale) => {
      const ring = new Circle(getCenter(extent), radius + RING_GAP_PX * scale);
      const styles = styleFor(FRAME, new Feature(ring), scale).map((style) => style.clone());
      for (const style of styles) style.setGeometry(ring);
      return styles;
    });
    this.source.addFeature(feature);
  }
}

function captionStyle(name: string): Style {
  const text = new Text({
    text: name,
    font: "13px sans-serif",
    offsetY: -20,
    overflow: true,
    fill: new Fill({ color: MODEL_COLOUR }),
    stroke: new Stroke({ color: CASING, width: 3 }),
  });
  return new Style({ text });
}
