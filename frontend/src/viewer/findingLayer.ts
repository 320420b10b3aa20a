/** The model's findings in view, less those that somebody has settled. Each has its outline or at least a dot. */
import { containsCoordinate, getHeight, getWidth, intersects } from "ol/extent";
import type { Classes } from "./classes";
import { FindingSet, type Mark } from "./findingSet";
import { flip, toMap } from "./frame";
import { PaintedLayer } from "./paintedLayer";
import { Settling } from "./settling";
import type { ShapeLayer } from "./shapeLayer";
import type { Shapes } from "./shapes";
import type { Sheet } from "./sheet";
import { type Look, MODEL_COLOUR } from "./styles";
import type { Finding, Prediction, XY } from "./types";

/** Where more than this are in view, the largest get outlines and the others dots. */
const MOST_OUTLINES = 1500;
/** So that flipping between two versions fetches nothing. */
const SETS_KEPT = 2;
const LOOK: Look = { colour: MODEL_COLOUR, width: 1.25 };
const FAINT_LOOK: Look = { ...LOOK, dash: [3, 5] };

export class FindingLayer {
  readonly layer = new PaintedLayer("painted-findings", (sheet) => this.paint(sheet));
  /** Those of the prediction that is shown. */
  set: FindingSet | null = null;
  private recent: FindingSet[] = [];
  private readonly settling: Settling;
  private threshold = 0.5;
  private fetching = false;
  private missed = false;

  constructor(shapes: Shapes, shapeLayer: ShapeLayer, classes: Classes) {
    this.settling = new Settling(shapes, shapeLayer, classes);
    shapes.onChange(() => this.layer.repaint());
  }

  /** Called again and again, which is also when whatever failed to load is asked for again. */
  show(prediction: Prediction | null, threshold: number): void {
    if (prediction?.id !== this.set?.prediction.id) {
      this.set = prediction && this.setOf(prediction);
      this.layer.wipe();
    }
    if (threshold !== this.threshold || this.missed) this.layer.repaint();
    [this.threshold, this.missed] = [threshold, false];
    if (!this.set || !prediction) return;
    this.set.prediction = prediction;
    this.set.catchUp().catch(() => {});
  }

  /** The open finding whose outline is around a point, if findings are shown. */
  at(point: XY): Finding | undefined {
    const set = this.layer.getVisible() ? this.set : null;
    const near = set?.marks.filter(({ box }) => containsCoordinate(box, point)) ?? [];
    return near
      .flatMap((mark) => set?.outlineOf(mark) ?? [])
      .find((finding) => toMap(finding.geometry).intersectsCoordinate(flip(point)) && this.isOpen(finding));
  }

  isOpen(finding: Finding): boolean {
    return this.passes(finding) && !this.settling.isSettled(finding);
  }

  /** False where it is certain without the outline that it is not. */
  mayBeOpen(mark: Mark): boolean {
    return this.passes(mark) && !this.settling.isStored(mark);
  }

  private passes({ score, faint }: Mark | Finding): boolean {
    return Math.fround(score) > Math.fround(this.threshold) || (faint && this.threshold <= 0.5);
  }

  private setOf(prediction: Prediction): FindingSet {
    const set = this.recent.find((each) => each.prediction.id === prediction.id) ?? new FindingSet(prediction);
    set.onChange = () => this.layer.repaint();
    this.recent = [set, ...this.recent.filter((each) => each !== set)].slice(0, SETS_KEPT);
    return set;
  }

  private *paint(sheet: Sheet): Iterator<void> {
    const { set, settling } = this;
    if (!set) return;
    const inView = set.marks.filter((mark) => intersects(mark.box, sheet.box) && this.passes(mark));
    yield;
    const outlined = new Set(largest(inView.filter(({ box }) => !sheet.isTiny(box))));
    this.fetchOutlines(set, [...outlined]);
    for (const mark of inView) {
      const finding = outlined.has(mark) && set.outlineOf(mark);
      if (!finding) sheet.dot(mark.box, LOOK, () => !settling.seemsSettled(mark));
      else if (!settling.isSettled(finding)) sheet.draw(finding.geometry, mark.box, mark.faint ? FAINT_LOOK : LOOK);
      yield;
    }
  }

  /** One batch at a time: its arrival paints anew, and that asks for what is missing by then. */
  private fetchOutlines(set: FindingSet, marks: Mark[]): void {
    if (this.fetching || this.missed || marks.every((mark) => set.outlineOf(mark))) return;
    this.fetching = true;
    set
      .fetchOutlines(marks)
      .catch(() => {
        this.missed = true;
      })
      .finally(() => {
        this.fetching = false;
      });
  }
}

function largest(marks: Mark[]): Mark[] {
  if (marks.length <= MOST_OUTLINES) return marks;
  const span = ({ box }: Mark) => Math.max(getWidth(box), getHeight(box));
  const least = new Float64Array(marks.map(span)).sort().at(-MOST_OUTLINES) ?? 0;
  const larger = marks.filter((mark) => span(mark) > least);
  return larger.concat(marks.filter((mark) => span(mark) === least)).slice(0, MOST_OUTLINES);
}
