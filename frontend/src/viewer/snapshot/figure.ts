/** The geometry of a snapshot: its pixels, and where on the slide they lie. */
import { containsCoordinate, getCenter } from "ol/extent";
import MultiLineString from "ol/geom/MultiLineString";
import type { Area, Box, Geometry, XY } from "../../shared/geometry";
import { isArea } from "../../shared/slide/clipping";
import { boxOf, liesIn, linesOf } from "../../shared/slide/frame";
import { areaAround, type Orientation, ontoScreen, ontoSlide } from "../../shared/slide/orientation";

export const MM_IN_AN_INCH = 25.4;
/** An iPad's browser makes no larger canvas than 16.7, and the legend comes on top. */
export const MOST_MEGAPIXELS = 15;
/** A pixel of the screen's lines and dots becomes half a point, so an outline is 0.75 pt wide at any resolution. */
const UNITS_IN_AN_INCH = 144;
const LONGEST_BAR_SHARE = 0.22;

/** What is on the screen. `size` is in level-0 pixels. */
export interface FrozenView {
  centre: XY;
  size: XY;
  orientation: Orientation;
}

export interface PrintSize {
  widthMm: number;
  dpi: number;
  /** Width to height. The largest such part of the view is taken, from its middle. */
  aspect?: number;
}

export class Figure {
  readonly width: number;
  readonly height: number;
  /** Level-0 pixels to one of its own. Below 1, the scan is enlarged. */
  readonly scale: number;
  /** Its pixels to a unit of line widths and letters. */
  readonly unit: number;
  readonly area: Area;

  constructor(
    readonly view: FrozenView,
    readonly print: PrintSize,
  ) {
    const [viewWidth, viewHeight] = view.size;
    const aspect = print.aspect ?? viewWidth / viewHeight;
    this.width = Math.round((print.widthMm / MM_IN_AN_INCH) * print.dpi);
    this.height = Math.max(1, Math.round(this.width / aspect));
    this.scale = Math.min(viewWidth, viewHeight * aspect) / this.width;
    this.unit = print.dpi / UNITS_IN_AN_INCH;
    this.area = areaAround(view.centre, [this.width * this.scale, this.height * this.scale], view.orientation);
  }

  get megapixels(): number {
    return (this.width * this.height) / 1e6;
  }

  /** The same figure with fewer pixels. */
  preview(width: number): Figure {
    return new Figure(this.view, { ...this.print, dpi: (width * MM_IN_AN_INCH) / this.print.widthMm });
  }

  pixelAt([x = 0, y = 0]: number[]): XY {
    const { centre, orientation } = this.view;
    const [right, down] = ontoScreen([x - centre[0], y - centre[1]], orientation);
    return [this.width / 2 + right / this.scale, this.height / 2 + down / this.scale];
  }

  /** The box of the slide around a box of its pixels. */
  boxUnder([x0, y0, x1, y1]: Box = [0, 0, this.width, this.height]): Box {
    const { centre, orientation } = this.view;
    const [right, down] = ontoSlide([(x0 + x1 - this.width) / 2, (y0 + y1 - this.height) / 2], orientation);
    const middle: XY = [centre[0] + right * this.scale, centre[1] + down * this.scale];
    return boxOf(areaAround(middle, [(x1 - x0) * this.scale, (y1 - y0) * this.scale], orientation));
  }

  /** Makes the context take level-0 pixels. */
  enterSlide(context: CanvasRenderingContext2D): void {
    const { centre, orientation } = this.view;
    context.translate(this.width / 2, this.height / 2);
    context.rotate((orientation.degrees * Math.PI) / 180);
    context.scale((orientation.flipped ? -1 : 1) / this.scale, 1 / this.scale);
    context.translate(-centre[0], -centre[1]);
  }

  showsMiddleOf(box: Box): boolean {
    return containsCoordinate([0, 0, this.width, this.height], this.pixelAt(getCenter(box)));
  }

  /** An outline that runs all around the picture shows in it only if it is filled. */
  shows(geometry: Geometry, isFilled = false): boolean {
    if (geometry.type === "Point") return this.showsMiddleOf(boxOf(geometry));
    const lines = linesOf(geometry).map((line) => line.map((point) => this.pixelAt(point)));
    if (new MultiLineString(lines).intersectsExtent([0, 0, this.width, this.height])) return true;
    return isFilled && isArea(geometry) && liesIn(geometry, this.view.centre);
  }

  /** The longest round length that suits the picture. */
  scaleBar(mpp: number): { pixels: number; text: string } {
    const umInAPixel = this.scale * mpp;
    const longestUm = LONGEST_BAR_SHARE * this.width * umInAPixel;
    const decade = 10 ** Math.floor(Math.log10(longestUm));
    const step = [5, 2].find((factor) => factor * decade <= longestUm) ?? 1;
    const lengthUm = Number((step * decade).toPrecision(1));
    return { pixels: lengthUm / umInAPixel, text: lengthUm < 1000 ? `${lengthUm} µm` : `${lengthUm / 1000} mm` };
  }
}
