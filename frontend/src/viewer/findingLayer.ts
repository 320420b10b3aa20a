/** The model's findings in view, less those that somebody has settled. */
import Feature, { type FeatureLike } from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import type { Style } from "ol/style";
import { api, type Page } from "../shared/api";
import type { Classes } from "./classes";
import { intersection, isArea, sizeOf } from "./clipping";
import { flip, toMap } from "./frame";
import { stageOf } from "./overlay";
import type { ShapeLayer } from "./shapeLayer";
import type { Shapes } from "./shapes";
import type { SlideMap } from "./slideMap";
import { MODEL_COLOUR, styleFor } from "./styles";
import type { Finding, Prediction, Shape, XY } from "./types";

const MOST_IN_VIEW = 2000;
const SETTLED_SHARE = 0.5;
/** An outline this many times a finding's size is about its surroundings, not about the finding. */
const MUCH_LARGER = 5;

export class FindingLayer {
  readonly layer: VectorLayer;
  private readonly source = new VectorSource();
  private prediction: Prediction | null = null;
  private threshold = 0.5;
  private fetches = 0;
  private missed = false;

  constructor(
    private readonly slideMap: SlideMap,
    shapes: Shapes,
    private readonly shapeLayer: ShapeLayer,
    private readonly classes: Classes,
  ) {
    this.layer = new VectorLayer({ source: this.source, style: (feature, scale) => this.style(feature, scale) });
    slideMap.map.on("moveend", () => void this.loadView());
    shapes.onChange(() => {
      for (const feature of this.source.getFeatures()) feature.unset("settled", true);
      this.layer.changed();
    });
  }

  show(prediction: Prediction | null, threshold: number): void {
    if (threshold !== this.threshold) this.layer.changed();
    if (prediction?.id !== this.prediction?.id) this.source.clear();
    const outdated = this.missed || stageOf(prediction) !== stageOf(this.prediction);
    [this.prediction, this.threshold] = [prediction, threshold];
    if (outdated) void this.loadView();
  }

  /** The open finding at a point, if findings are shown. */
  at(point: XY): Finding | undefined {
    const here = this.layer.getVisible() ? this.source.getFeaturesAtCoordinate(flip(point)) : [];
    return here.map((feature) => feature.get("finding") as Finding).find((finding) => this.isOpen(finding));
  }

  isOpen(finding: Finding): boolean {
    return this.passes(finding) && !this.isSettled(finding);
  }

  private async loadView(): Promise<void> {
    const turn = ++this.fetches;
    this.missed = false;
    if (!this.prediction) return;
    const [x0, y0, x1, y1] = this.slideMap.visibleBox;
    const query = `x0=${x0}&y0=${y0}&x1=${x1}&y1=${y1}&page_size=${MOST_IN_VIEW}`;
    const page = await api<Page<Finding>>("GET", `/api/predictions/${this.prediction.id}/findings/?${query}`).catch(
      () => null,
    );
    if (turn !== this.fetches) return;
    this.missed = !page;
    if (!page) return;
    this.source.clear(true);
    this.source.addFeatures(page.results.map((finding) => new Feature({ geometry: toMap(finding.geometry), finding })));
  }

  private passes(finding: Finding): boolean {
    return finding.score > this.threshold || (finding.faint && this.threshold <= 0.5);
  }

  /** Somebody has said what is here, by outlining it or by settling a finding of any version. */
  private isSettled({ geometry, point }: Finding): boolean {
    const size = isArea(geometry) ? sizeOf(geometry) : 0;
    const decided = (shape: Shape) => shape.model_version !== null || shape.origin === "rejected";
    const isTarget = (shape: Shape) => this.classes.get(shape.class_id)?.is_target;
    if (!isArea(geometry)) return this.shapeLayer.at(point, 1).some((shape) => decided(shape) || isTarget(shape));
    let covered = 0;
    for (const shape of this.shapeLayer.near(geometry)) {
      if (shape.kind !== "outline" || !isArea(shape.geometry)) continue;
      if (sizeOf(shape.geometry) <= MUCH_LARGER * size) {
        const shared = intersection(shape.geometry, geometry);
        covered += shared ? sizeOf(shared) : 0;
      } else if ((decided(shape) || isTarget(shape)) && this.shapeLayer.contains(shape, point)) {
        return true;
      }
    }
    return covered >= SETTLED_SHARE * size;
  }

  private style(feature: FeatureLike, resolution: number): Style[] {
    const finding: Finding = feature.get("finding");
    if (feature.get("settled") === undefined) (feature as Feature).set("settled", this.isSettled(finding), true);
    if (feature.get("settled") || !this.passes(finding)) return [];
    const dash = finding.faint ? [3, 5] : undefined;
    return styleFor({ colour: MODEL_COLOUR, width: 1.25, dash }, feature, resolution);
  }
}
