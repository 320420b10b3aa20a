/** The model's findings on the slide, less those of hidden classes and those that somebody has decided. */
import { buffer, containsCoordinate, getCenter } from "ol/extent";
import type { Finding, Prediction } from "../shared/apiTypes";
import type { Classes } from "../shared/drawing/classes";
import { PaintedLayer } from "../shared/drawing/paintedLayer";
import type { ShapeLayer } from "../shared/drawing/shapeLayer";
import type { Shapes } from "../shared/drawing/shapes";
import type { SlideCanvas } from "../shared/drawing/slideCanvas";
import type { Box, XY } from "../shared/geometry";
import { flip, toMap } from "../shared/slide/frame";
import { FindingDecisions } from "./findingDecisions";
import { FindingPainter } from "./findingPainter";
import { FindingSet } from "./findingSet";
import type { OpenFindings } from "./findingWalk";
import type { Legend } from "./legend";
import { type Mark, MarkTable } from "./markTable";

/** So that flipping between two versions fetches nothing. */
const SETS_KEPT = 2;
/** Up to this threshold, everything that the model has listed is shown. */
const MODELS_THRESHOLD = 0.5;
/** How many findings near the pointer are looked at. */
const MOST_CANDIDATES = 20;

export class FindingLayer implements OpenFindings {
  readonly layer = new PaintedLayer("painted-findings", (canvas) => this.paint(canvas));
  /** The findings of the prediction that is shown. */
  set: FindingSet | null = null;
  /** Those of them whose classes are not hidden. */
  marks = new MarkTable();
  /** Whether the live preview no longer shows a finding. Repaint the layer when that changes. */
  isDropped: (mark: Mark) => boolean = () => false;
  private allMarks = this.marks;
  private recent: FindingSet[] = [];
  private readonly decisions: FindingDecisions;
  private readonly listeners: (() => void)[] = [];
  private threshold = MODELS_THRESHOLD;
  private fetching = false;
  private missed = false;

  constructor(
    shapes: Shapes,
    shapeLayer: ShapeLayer,
    classes: Classes,
    private readonly legend: Legend,
  ) {
    this.decisions = new FindingDecisions(shapes, shapeLayer, classes);
    shapes.onChange(() => this.layer.repaint());
    legend.onChange(() => this.leaveOutHidden());
  }

  /** Called after every poll, so it also requests again whatever failed to load. */
  show(prediction: Prediction | null, threshold: number): void {
    if (prediction?.id !== this.set?.prediction.id) {
      this.set = prediction && this.setOf(prediction);
      this.decisions.show(prediction);
      this.layer.clear();
      this.takeMarks();
    }
    if (threshold !== this.threshold || this.missed) {
      this.threshold = threshold;
      this.missed = false;
      this.changed();
    }
    if (!this.set || !prediction) return;
    this.set.prediction = prediction;
    this.set.catchUp().catch(() => {});
  }

  /** Called when `marks` or the threshold have changed. */
  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** The open finding that a click means: the one around it, or else the nearest dot within `reach`. */
  async at(point: XY, reach: number): Promise<Finding | undefined> {
    const { set } = this;
    const near = this.near(point, reach);
    if (!set || !near.length) return undefined;
    await set.fetchOutlines(near);
    const mark = set === this.set ? this.pick(near, point, reach) : undefined;
    return mark && set.outlineOf(mark);
  }

  /** As `at`, but only its class, and without waiting for outlines. */
  classAt(point: XY, reach: number): number | undefined {
    return this.pick(this.near(point, reach), point, reach)?.classId;
  }

  get hiddenCount(): number {
    return this.allMarks.length - this.marks.length;
  }

  isOpen(finding: Finding): boolean {
    return this.passesThreshold(finding.score) && !this.decisions.isDecided(finding);
  }

  isDecided(finding: Finding): boolean {
    return this.decisions.isDecided(finding);
  }

  mayBeOpen(mark: Mark): boolean {
    return this.passesThreshold(mark.score) && !this.decisions.isStored(mark);
  }

  passesThreshold(score: number): boolean {
    return this.threshold <= MODELS_THRESHOLD || Math.fround(score) > Math.fround(this.threshold);
  }

  /** The shown findings whose boxes come within reach of a point, the nearest first. */
  private near(point: XY, reach: number): Mark[] {
    if (!this.layer.getVisible()) return [];
    const { marks } = this;
    const distance = (row: number) => Math.hypot(marks.x(row) - point[0], marks.y(row) - point[1]);
    const meeting = marks.rowsMeeting(buffer([...point, ...point], reach) as Box);
    const rows = Array.from(meeting).filter((row) => this.passesThreshold(marks.score(row)));
    const nearest = rows.sort((a, b) => distance(a) - distance(b)).slice(0, MOST_CANDIDATES);
    return nearest.map((row) => marks.at(row));
  }

  private pick(near: Mark[], point: XY, reach: number): Mark | undefined {
    const open = near.filter((mark) => {
      const finding = this.set?.outlineOf(mark);
      return finding ? !this.decisions.isDecided(finding) : !this.decisions.seemsDecided(mark);
    });
    const isAround = (mark: Mark) => {
      const finding = this.set?.outlineOf(mark);
      if (!containsCoordinate(mark.box, point)) return false;
      return !finding || toMap(finding.geometry).intersectsCoordinate(flip(point));
    };
    const isWithinReach = ({ box }: Mark) => {
      const [x = 0, y = 0] = getCenter(box);
      return Math.hypot(x - point[0], y - point[1]) <= reach;
    };
    return open.find(isAround) ?? open.find(isWithinReach);
  }

  private setOf(prediction: Prediction): FindingSet {
    const set = this.recent.find((other) => other.prediction.id === prediction.id) ?? new FindingSet(prediction);
    set.onChange = () => {
      if (this.set?.marks === this.allMarks) this.layer.repaint();
      else this.takeMarks();
    };
    this.recent = [set, ...this.recent.filter((other) => other !== set)].slice(0, SETS_KEPT);
    return set;
  }

  private takeMarks(): void {
    this.allMarks = this.set?.marks ?? new MarkTable();
    this.legend.include(this.allMarks.classIds);
    this.leaveOutHidden();
  }

  private leaveOutHidden(): void {
    const { allMarks, legend } = this;
    const hidesAny = legend.entries.some((entry) => entry.isHidden);
    this.marks = hidesAny ? allMarks.filter((row) => !legend.isHidden(allMarks.classId(row))) : allMarks;
    this.changed();
  }

  private changed(): void {
    this.layer.repaint();
    for (const listener of this.listeners) listener();
  }

  private *paint(canvas: SlideCanvas): Iterator<void> {
    const { set, marks } = this;
    if (!set) return;
    let rows = marks.rowsMeeting(canvas.box);
    if (this.threshold > MODELS_THRESHOLD) rows = rows.filter((row) => this.passesThreshold(marks.score(row)));
    const painter = new FindingPainter(canvas, marks, this.legend, this.decisions, this.isDropped);
    yield* painter.paint(rows, set, (wanted) => this.fetchOutlines(set, wanted));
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
