/** The small map of the whole slide. It lies as the slide does, so that its box moves the way she pans. */
import { OverviewMap } from "ol/control";
import type BaseLayer from "ol/layer/Base";
import type Projection from "ol/proj/Projection";
import View from "ol/View";
import type { SlideLayout } from "../geometry";
import { flip } from "./frame";
import { mirrorable } from "./mirror";
import { AS_SCANNED, type Orientation, turnedSize, viewRotation } from "./orientation";

const WIDTH_PX = 150;
const HEIGHT_PX = 110;

export class Overview {
  readonly control: OverviewMap;
  private readonly mirror: (mirrored: boolean) => void;

  constructor(
    private readonly slide: SlideLayout,
    private readonly projection: Projection,
    picture: BaseLayer,
  ) {
    const view = this.viewFor(AS_SCANNED);
    this.control = new OverviewMap({ layers: [picture], collapsed: false, rotateWithView: true, view });
    this.mirror = mirrorable(this.control.getOverviewMap());
  }

  addLayer(layer: BaseLayer): void {
    this.control.getOverviewMap().addLayer(layer);
  }

  orient(orientation: Orientation): void {
    this.control.getOverviewMap().setView(this.viewFor(orientation));
    this.mirror(orientation.flipped);
  }

  /** Pinned to the whole slide; left to itself, it would follow the main view. */
  private viewFor(orientation: Orientation): View {
    const { slide } = this;
    const middle = flip([slide.width / 2, slide.height / 2]);
    const [width, height] = turnedSize([slide.width, slide.height], orientation);
    return new View({
      projection: this.projection,
      center: middle,
      extent: [...middle, ...middle],
      constrainOnlyCenter: true,
      constrainRotation: false,
      rotation: viewRotation(orientation),
      resolutions: [Math.max(width / WIDTH_PX, height / HEIGHT_PX)],
      zoom: 0,
    });
  }
}
