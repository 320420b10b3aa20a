/** Stepping through a slide's findings, most confident first, to accept or reject each. */
import { intersects } from "ol/extent";
import Feature from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import type { Finding, Prediction } from "../shared/apiTypes";
import { byId, capitalised } from "../shared/dom";
import type { Classes } from "../shared/drawing/classes";
import { toast } from "../shared/drawing/messages";
import type { ShapeLayer } from "../shared/drawing/shapeLayer";
import type { Shapes } from "../shared/drawing/shapes";
import { isArea } from "../shared/slide/clipping";
import { toMap } from "../shared/slide/frame";
import type { SlideMap } from "../shared/slide/slideMap";
import { styleFor } from "../shared/slide/styles";
import type { FindingLayer } from "./findingLayer";
import type { Mark } from "./findingSet";

const OUTLINES_AHEAD = 100;

export class Review {
  focused: Finding | null = null;
  onFocus: () => void = () => {};
  private readonly marker = new Feature();
  private prediction: Prediction | null = null;
  private ranked: Mark[] = [];
  private rankedFrom: Mark[] = [];
  private position = -1;
  private stepping = false;

  constructor(
    private readonly slideMap: SlideMap,
    private readonly findings: FindingLayer,
    private readonly shapes: Shapes,
    private readonly shapeLayer: ShapeLayer,
    private readonly classes: Classes,
  ) {
    const { map, view } = slideMap;
    this.marker.setStyle((feature, scale) => styleFor({ colour: "#ffffff", width: 2.5 }, feature, scale));
    map.addLayer(new VectorLayer({ source: new VectorSource({ features: [this.marker] }), zIndex: 9 }));
    // A key must never decide a finding that is out of view.
    map.on("moveend", () => {
      const extent = this.marker.getGeometry()?.getExtent();
      if (extent && !view.getAnimating() && !intersects(extent, view.calculateExtent())) this.focus(null);
    });
    byId("review-findings").onclick = () => void this.step(1);
    byId("skip").onclick = () => void this.step(1);
    byId("previous-finding").onclick = () => void this.step(-1);
    byId("leave-findings").onclick = () => this.focus(null);
    byId("accept").onclick = () => this.accept();
    byId("reject").onclick = () => this.decide(null);
    const rejectAs = byId<HTMLSelectElement>("reject-as");
    rejectAs.onchange = () => {
      this.decide(Number(rejectAs.value));
      rejectAs.blur();
    };
  }

  show(prediction: Prediction | null): void {
    if (prediction?.id !== this.prediction?.id) {
      this.focus(null); // the next key was meant for the old version's finding
      this.ranked = [];
      this.rankedFrom = [];
      this.position = -1;
    }
    this.prediction = prediction;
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
    byId("finding-text").textContent = `${what}? Score ${Math.round(100 * finding.score)}%${place}`;
    const others = this.classes.options((shapeClass) => shapeClass.id !== finding.class_id);
    byId("reject-as").replaceChildren(new Option("It is really …", ""), ...others);
  }

  async step(direction: 1 | -1): Promise<void> {
    if (!this.prediction) toast("This slide has no overlay yet.");
    if (this.stepping || !this.prediction) return;
    this.stepping = true;
    try {
      const { id } = this.prediction;
      const finding = await this.nextOpen(direction);
      if (id !== this.prediction?.id) return;
      const total = this.ranked.length;
      this.focus(finding ?? null, ` (${(this.position + 1).toLocaleString("en")} of ${total.toLocaleString("en")})`);
      if (finding) this.slideMap.showClosely(finding.geometry);
      else if (!this.prediction?.call) toast("No more findings so far. The slide is still being predicted.");
      else toast(total ? "No more findings to settle on this slide." : "The model found nothing on this slide.");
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
    const { geometry } = this.focused;
    const wasStepping = this.focused.id === this.ranked[this.position]?.id;
    const shapeId = this.shapes.create({
      kind: isArea(geometry) ? "outline" : "point",
      class_id: classId,
      geometry,
      origin: this.classes.get(classId)?.is_target ? "accepted" : "rejected",
      model_version: this.prediction.version,
    });
    this.focus(null);
    if (wasStepping) void this.step(1);
    else this.shapeLayer.select(shapeId);
  }

  private async nextOpen(direction: 1 | -1): Promise<Finding | undefined> {
    const { set } = this.findings;
    await set?.catchUp();
    if (!set || set !== this.findings.set) return undefined;
    this.rank(set.marks);
    const { ranked } = this;
    for (let place = this.position + direction; place >= 0 && place < ranked.length; place += direction) {
      const mark = ranked[place] as Mark;
      if (!this.findings.mayBeOpen(mark)) continue;
      if (!set.outlineOf(mark)) {
        const ahead = Array.from({ length: OUTLINES_AHEAD }, (_, step) => ranked[place + direction * step] ?? []);
        await set.fetchOutlines(ahead.flat());
        if (ranked !== this.ranked) return undefined;
      }
      const finding = set.outlineOf(mark);
      if (finding && this.findings.isOpen(finding)) {
        this.position = place;
        return finding;
      }
    }
    this.position = -1;
    return undefined;
  }

  /** When more regions have arrived, the findings already visited keep their places, and the rest is ranked again. */
  private rank(marks: Mark[]): void {
    if (marks === this.rankedFrom) return;
    const passed = this.ranked.slice(0, this.position + 1);
    const passedIds = new Set(passed.map((mark) => mark.id));
    this.ranked = passed.concat(marks.filter((mark) => !passedIds.has(mark.id)));
    this.rankedFrom = marks;
  }
}
