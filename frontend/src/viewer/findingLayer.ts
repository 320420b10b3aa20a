/** The model's findings in view, less those that somebody has decided. Each has its outline or at least a dot. */
import { containsCoordinate, getHeight, getWidth, intersects } from "ol/extent";
import type { Finding, Prediction } from "../shared/apiTypes";
import type { Classes } from "../shared/drawing/classes";
import { PaintedLayer } from "../shared/drawing/paintedLayer";
import type { ShapeLayer } from "../shared/drawing/shapeLayer";
import type { Shapes } from "../shared/drawing/shapes";
import type { SlideCanvas } from "../shared/drawing/slideCanvas";
import type { XY } from "../shared/geometry";
import { flip, toMap } from "../shared/slide/frame";
import { type Appearance, MODEL_COLOUR } from "../shared/slide/styles";
import { FindingDecisions } from "./findingDecisions";
import { FindingSet, type Mark } from "./findingSet";
import type { OpenFindings } from "./findingWalk";

/** Where more than this are in view, the largest get outlines and the others dots. */
const MOST_OUTLINES = 1500;
/** So that flipping between two versions fetches nothing. */
const SETS_KEPT = 2;
const APPEARANCE: Appearance = { colour: MODEL_COLOUR, width: 1.25 };
const FAINT_APPEARANCE: Appearance = { ...APPEARANCE, dash: [3, 5] };

export class FindingLayer implements OpenFindings {
  readonly layer = new PaintedLayer("painted-findings", (canvas) => this.paint(canvas));
  /** The findings of the prediction that is shown. */
  set: FindingSet | null = null;
  private recent: FindingSet[] = [];
  private readonly decisions: FindingDecisions;
  private threshold = 0.5;
  private fetching = false;
  private missed = false;

  constructor(shapes: Shapes, shapeLayer: ShapeLayer, classes: Classes) {
    this.decisions = new FindingDecisions(shapes, shapeLayer, classes);
    shapes.onChange(() => this.layer.repaint());
  }

  /** Called after every poll, so it also requests again whatever failed to load. */
  show(prediction: Prediction | null, threshold: number): void {
    if (prediction?.id !== this.set?.prediction.id) {
      this.set = prediction && this.setOf(prediction);
      this.layer.clear();
    }
    if (threshold !== this.threshold || this.missed) this.layer.repaint();
    this.threshold = threshold;
    this.missed = false;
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
    return this.passesThreshold(finding) && !this.decisions.isDecided(finding);
  }

  isDecided(finding: Finding): boolean {
    return this.decisions.isDecided(finding);
  }

  mayBeOpen(mark: Mark): boolean {
    return this.passesThreshold(mark) && !this.decisions.isStored(mark);
  }

  passesThreshold({ score, faint }: Mark | Finding): boolean {
    return Math.fround(score) > Math.fround(this.threshold) || (faint && this.threshold <= 0.5);
  }

  private setOf(prediction: Prediction): FindingSet {
    const set = this.recent.find((other) => other.prediction.id === prediction.id) ?? new FindingSet(prediction);
    set.onChange = () => this.layer.repaint();
    this.recent = [set, ...this.recent.filter((other) => other !== set)].slice(0, SETS_KEPT);
    return set;
  }

  private *paint(canvas: SlideCanvas): Iterator<void> {
    const { set, decisions } = this;
    if (!set) return;
    const inView = set.marks.filter((mark) => intersects(mark.box, canvas.box) && this.passesThreshold(mark));
    yield;
    const outlined = new Set(largest(inView.filter(({ box }) => !canvas.isTiny(box))));
    this.fetchOutlines(set, [...outlined]);
    for (const mark of inView) {
      const finding = outlined.has(mark) && set.outlineOf(mark);
      if (!finding) canvas.dot(mark.box, APPEARANCE, () => !decisions.seemsDecided(mark));
      else if (!decisions.isDecided(finding))
        canvas.draw(finding.geometry, mark.box, mark.faint ? FAINT_APPEARANCE : APPEARANCE);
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
