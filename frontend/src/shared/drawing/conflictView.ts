/** Shows both sides of a conflict, in the same lines on the slide and beside the buttons. */
import { extend } from "ol/extent";
import Feature from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import type { Shape } from "../apiTypes";
import { button, capitalised, element } from "../dom";
import type { Box } from "../geometry";
import { rectangle } from "../slide/clipping";
import { boxOf, toMap } from "../slide/frame";
import type { SlideMap } from "../slide/slideMap";
import { type Appearance, styleFor } from "../slide/styles";
import type { Classes } from "./classes";
import type { Conflict } from "./conflict";
import { shapePreview } from "./shapePreview";

/** Hers is the wider and lies below, so that both show where they run together. */
const MINE: Appearance = { colour: "#ffffff", width: 4 };
const THEIRS: Appearance = { colour: "#ff7a00", width: 2.5, dash: [7, 7] };

export class ConflictView {
  private readonly source = new VectorSource();

  constructor(
    private readonly slideMap: SlideMap,
    private readonly classes: Classes,
  ) {
    slideMap.map.addLayer(new VectorLayer({ source: this.source, zIndex: 9 }));
  }

  /** The view stays where it is, because she may be in the middle of a stroke. */
  showOnSlide(conflict: Conflict | undefined): void {
    this.source.clear();
    if (conflict) this.source.addFeatures([featureOf(conflict.mine, MINE), featureOf(conflict.theirs, THEIRS)]);
  }

  comparison(conflict: Conflict, keep: (which: "mine" | "theirs" | "both") => void): HTMLElement {
    const { mine, theirs } = conflict;
    const frame = extend(boxOf(mine.geometry), boxOf(theirs.geometry)) as Box;
    const around = rectangle([frame[0], frame[1]], [frame[2], frame[3]]);
    const others = [button("Show on the slide", () => this.slideMap.showClosely(around))];
    if (conflict.canKeepBoth) others.unshift(button("Keep both", () => keep("both")));
    const keepMine = button("Keep mine", () => keep("mine"));
    const takeTheirs = button("Take theirs", () => keep("theirs"));
    return element(
      "div",
      { className: "conflict" },
      element("p", {}, element("b", {}, conflict.headline), ` ${conflict.differences.join(" ")}`),
      this.side("Yours, in white", mine, MINE, frame, keepMine),
      this.side("Theirs, dashed orange", theirs, THEIRS, frame, takeTheirs),
      element("div", { className: "row" }, ...others),
    );
  }

  private side(title: string, shape: Shape, { colour, dash }: Appearance, frame: Box, choice: Node): HTMLElement {
    const preview = shapePreview(shape.geometry, frame);
    preview.style.stroke = colour;
    preview.style.strokeDasharray = dash ? "4 3" : "";
    const what = shape.deleted ? "Deleted" : capitalised(this.classes.describeStored(shape));
    const caption = element("figcaption", {}, element("span", {}, title), element("b", {}, what), choice);
    return element("figure", {}, preview, caption);
  }
}

export function featureOf({ geometry }: Shape, appearance: Appearance): Feature {
  const feature = new Feature(toMap(geometry));
  feature.setStyle((styled, scale) => styleFor(appearance, styled, scale));
  return feature;
}
