/** The model's findings: those in view, and stepping through all of them to accept or reject. */
import { getCenter, getHeight, getWidth } from "ol/extent";
import Feature, { type FeatureLike } from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import type { Style } from "ol/style";
import { api, type Page } from "../shared/api";
import { byId, capitalised } from "../shared/dom";
import type { Classes } from "./classes";
import { intersection, isArea, sizeOf } from "./clipping";
import { flip, toMap } from "./frame";
import { toast } from "./messages";
import { stageOf } from "./overlay";
import type { ShapeLayer } from "./shapeLayer";
import type { Shapes } from "./shapes";
import type { SlideMap } from "./slideMap";
import { MODEL_COLOUR, styleFor } from "./styles";
import type { Finding, Prediction, Shape, XY } from "./types";

const MOST_IN_VIEW = 2000;
const PAGE_SIZE = 500;
const SETTLED_SHARE = 0.5;
/** A finding is shown at about 40x, or less where it would otherwise fill over half of the view. */
const REVIEW_MPP = 0.25;

export class Findings {
  readonly layer: VectorLayer;
  focused: Finding | null = null;
  onFocus: () => void = () => {};
  private readonly source = new VectorSource();
  private readonly marker = new Feature();
  private prediction: Prediction | null = null;
  private threshold = 0.5;
  private ranked: Finding[] = [];
  private total: number | null = null;
  private position = -1;
  private fetches = 0;
  private stepping = false;

  constructor(
    private readonly slideMap: SlideMap,
    private readonly shapes: Shapes,
    private readonly shapeLayer: ShapeLayer,
    private readonly classes: Classes,
    private readonly mpp: number | null,
  ) {
    this.layer = new VectorLayer({ source: this.source, style: (feature, scale) => this.style(feature, scale) });
    this.marker.setStyle((feature, scale) => styleFor({ colour: "#ffffff", width: 2.5 }, feature, scale));
    slideMap.map.addLayer(new VectorLayer({ source: new VectorSource({ features: [this.marker] }), zIndex: 9 }));
    slideMap.map.on("moveend", () => void this.loadView());
    shapes.onChange(() => {
      for (const feature of this.source.getFeatures()) feature.unset("settled", true);
      this.layer.changed();
    });
    byId("review-findings").onclick = byId("skip").onclick = () => void this.step(1);
    byId("accept").onclick = () => this.accept();
    byId("reject").onclick = () => this.decide(null);
    const rejectAs = byId<HTMLSelectElement>("reject-as");
    rejectAs.onchange = () => {
      this.decide(Number(rejectAs.value));
      rejectAs.blur();
    };
  }

  show(prediction: Prediction | null, threshold: number): void {
    if (threshold !== this.threshold) this.layer.changed();
    this.threshold = threshold;
    if (stageOf(prediction) === stageOf(this.prediction)) return;
    // Her next key was meant for the old version's finding, so it must not land on the new version's.
    if (prediction?.id !== this.prediction?.id) this.focus(null);
    [this.prediction, this.ranked, this.total, this.position] = [prediction, [], null, -1];
    void this.loadView();
  }

  /** The open finding at a point, if findings are shown. */
  at(point: XY): Finding | undefined {
    const here = this.layer.getVisible() ? this.source.getFeaturesAtCoordinate(flip(point)) : [];
    return here.map((feature) => feature.get("finding") as Finding).find((finding) => this.isOpen(finding));
  }

  focus(finding: Finding | null, place = ""): void {
    this.focused = finding;
    this.marker.setGeometry(finding ? toMap(finding.geometry) : undefined);
    byId("finding").hidden = !finding;
    this.onFocus();
    if (!finding) return;
    this.shapeLayer.select(null);
    const name = this.classes.get(finding.class_id)?.name ?? "finding";
    const what = finding.faint ? `Faint spot of ${name}` : capitalised(name);
    byId("finding-text").textContent = `${what}? Score ${finding.score.toFixed(2)}${place}`;
    const others = this.classes.options((each) => each.id !== finding.class_id);
    byId("reject-as").replaceChildren(new Option("It is really …", ""), ...others);
  }

  /** Go to the next or previous finding that nobody has settled, most confident first. */
  async step(direction: 1 | -1): Promise<void> {
    if (!this.prediction) toast("This slide has no overlay yet.");
    if (this.stepping || !this.prediction) return;
    this.stepping = true;
    try {
      let position = this.position + direction;
      let finding = await this.rankedAt(position);
      while (finding && !this.isOpen(finding)) {
        position += direction;
        finding = await this.rankedAt(position);
      }
      this.position = finding ? position : -1;
      this.focus(finding ?? null, ` (${position + 1} of ${this.total})`);
      if (finding) this.flyTo(finding);
      else toast(this.total ? "No more findings to settle on this slide." : "The model found nothing on this slide.");
    } catch (error) {
      toast((error as Error).message);
    } finally {
      this.stepping = false;
    }
  }

  accept(): void {
    if (this.focused) this.decide(this.focused.class_id);
  }

  /** Store the finding as a shape of its true class; null says only that it is no target. */
  decide(classId: number | null): void {
    if (!this.focused || !this.prediction) return;
    const { geometry, id } = this.focused;
    const shapeId = this.shapes.create({
      kind: isArea(geometry) ? "outline" : "point",
      class_id: classId,
      geometry,
      origin: this.classes.get(classId)?.is_target ? "accepted" : "rejected",
      model_version: this.prediction.version,
    });
    const wasStepping = this.ranked[this.position]?.id === id;
    this.focus(null);
    if (wasStepping) void this.step(1);
    else this.shapeLayer.select(shapeId);
  }

  private async rankedAt(position: number): Promise<Finding | undefined> {
    const { ranked, prediction } = this;
    if (position >= ranked.length && ranked.length !== this.total) {
      const query = `page_size=${PAGE_SIZE}&page=${1 + Math.floor(ranked.length / PAGE_SIZE)}`;
      const page = await api<Page<Finding>>("GET", `/api/predictions/${prediction?.id}/findings/?${query}`);
      if (ranked !== this.ranked) return this.prediction ? this.rankedAt(position) : undefined;
      ranked.push(...page.results);
      this.total = page.next ? page.count : ranked.length;
    }
    return ranked[position];
  }

  private flyTo(finding: Finding): void {
    const extent = toMap(finding.geometry).getExtent();
    const [width = 1, height = 1] = this.slideMap.map.getSize() ?? [];
    const usual = Math.min(this.slideMap.scale, this.mpp ? REVIEW_MPP / this.mpp : 1);
    const resolution = Math.max(usual, (2 * getWidth(extent)) / width, (2 * getHeight(extent)) / height);
    this.slideMap.view.animate({ center: getCenter(extent), resolution, duration: 150 });
  }

  private async loadView(): Promise<void> {
    const turn = ++this.fetches;
    const [x0, y0, x1, y1] = this.slideMap.visibleBox;
    const query = `x0=${x0}&y0=${y0}&x1=${x1}&y1=${y1}&page_size=${MOST_IN_VIEW}`;
    const url = this.prediction && `/api/predictions/${this.prediction.id}/findings/?${query}`;
    const page = url ? await api<Page<Finding>>("GET", url).catch(() => null) : { results: [] };
    if (!page || turn !== this.fetches) return;
    this.source.clear(true);
    this.source.addFeatures(page.results.map((finding) => new Feature({ geometry: toMap(finding.geometry), finding })));
  }

  private isOpen(finding: Finding): boolean {
    return this.passes(finding) && !this.isSettled(finding);
  }

  private passes(finding: Finding): boolean {
    return finding.score > this.threshold || (finding.faint && this.threshold <= 0.5);
  }

  /** Somebody has outlined it as a target, or has rejected a finding here, whichever version it came from. */
  private isSettled({ geometry, point }: Finding): boolean {
    const answers = (shape: Shape) =>
      shape.origin === "rejected" || (shape.kind === "outline" && this.classes.get(shape.class_id)?.is_target);
    if (!isArea(geometry))
      return this.shapeLayer.at(point, 1).some((shape) => answers(shape) || shape.kind === "point");
    const overlaps = this.shapeLayer
      .near(geometry)
      .filter(answers)
      .map((shape) => {
        const shared = isArea(shape.geometry) && intersection(shape.geometry, geometry);
        return shared ? sizeOf(shared) : 0;
      });
    return overlaps.reduce((sum, size) => sum + size, 0) >= SETTLED_SHARE * sizeOf(geometry);
  }

  private style(feature: FeatureLike, resolution: number): Style[] {
    const finding: Finding = feature.get("finding");
    if (feature.get("settled") === undefined) (feature as Feature).set("settled", this.isSettled(finding), true);
    if (feature.get("settled") || !this.passes(finding)) return [];
    return styleFor(
      { colour: MODEL_COLOUR, width: 1.25, dash: finding.faint ? [3, 5] : undefined },
      feature,
      resolution,
    );
  }
}
