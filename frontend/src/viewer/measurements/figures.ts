/** Which figures the panel shows: the size of what is selected, and what lies in a region or on the whole slide. */
import type { Finding, Measurement, Shape } from "../../shared/apiTypes";
import type { Selection } from "../../shared/drawing/selection";
import type { Shapes } from "../../shared/drawing/shapes";
import type { Geometry } from "../../shared/geometry";
import { isArea } from "../../shared/slide/clipping";
import type { Basis } from "./basis";
import { LiveAnswer, type Question } from "./liveAnswer";

/** Measures inside a geometry or, without one, the whole slide. */
export type Measure = (geometry?: Geometry) => Promise<Measurement>;

export interface Scope {
  /** None for the whole slide. */
  region?: Shape;
  answer: LiveAnswer<Measurement>;
}

export class Figures {
  onChange: () => void = () => {};
  isOpen = false;
  finding: Finding | null = null;
  readonly whole = new LiveAnswer<Measurement>(() => this.update());
  /** About the selected outline, box or finding. */
  readonly object = new LiveAnswer<Measurement>(() => this.update());
  private readonly inRegion = new LiveAnswer<Measurement>(() => this.update());
  /** It outlasts its selection, so that she sees its figures change while she corrects what is in it. */
  private regionId = "";
  private lastSelectedId = "";

  constructor(
    private readonly shapes: Shapes,
    private readonly selection: Selection,
    private readonly basis: Basis,
    private readonly measure: Measure,
  ) {}

  get region(): Shape | undefined {
    const shape = this.shapes.all.get(this.regionId);
    return shape?.deleted ? undefined : shape;
  }

  get scope(): Scope {
    const { clicked } = this.selection;
    const inside = this.finding ? null : this.object.value;
    if (clicked && inside && holdsSomething(clicked, inside)) return { region: clicked, answer: this.object };
    return this.region ? { region: this.region, answer: this.inRegion } : { answer: this.whole };
  }

  leaveRegion(): void {
    this.regionId = "";
    this.update();
  }

  /** Call this whenever the selection, the shapes or the basis may have changed. */
  update(): void {
    this.followSelection();
    const isWanted = this.isOpen && this.basis.isKnown;
    const { name } = this.basis;
    this.object.follow(isWanted ? this.inside(this.objectGeometry) : null, name);
    this.inRegion.follow(isWanted ? this.inside(this.region?.geometry) : null, name);
    const wantsWhole = isWanted && !this.region;
    this.whole.follow(wantsWhole ? { subject: "slide", ask: () => this.measure() } : null, name);
    this.onChange();
  }

  retry(): void {
    for (const answer of [this.whole, this.object, this.inRegion]) answer.retry();
  }

  private followSelection(): void {
    const { shape, clicked } = this.selection;
    // A reviewed region that she has just marked is no request to measure in it.
    const isRegion = shape?.kind === "measuring" || clicked?.kind === "reviewed";
    const selectedId = shape && isRegion ? shape.id : "";
    if (selectedId && selectedId !== this.lastSelectedId) this.regionId = selectedId;
    this.lastSelectedId = selectedId;
  }

  private get objectGeometry(): Geometry | undefined {
    const { shape } = this.selection;
    if (this.finding) return this.finding.geometry;
    return shape?.kind === "outline" || shape?.kind === "box" ? shape.geometry : undefined;
  }

  private inside(geometry: Geometry | undefined): Question<Measurement> | null {
    if (!geometry || !isArea(geometry)) return null;
    return { subject: JSON.stringify(geometry.coordinates), ask: () => this.measure(geometry) };
  }
}

/** Whether an outline is a stretch of tissue or lies around objects, rather than being one object. */
function holdsSomething(outline: Shape, inside: Measurement): boolean {
  const isOfRegionClass = inside.classes.some(({ id, is_region }) => is_region && id === outline.class_id);
  return isOfRegionClass || (inside.count ?? 0) > 1;
}
