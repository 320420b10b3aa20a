/** Turns clicks and boxes into stored outlines, one gesture after the other. */
import { containsCoordinate } from "ol/extent";
import { ApiError, isPassing } from "../../api";
import type { ClickedOutline, Shape } from "../../apiTypes";
import type { Area, Box, ShownView, XY } from "../../geometry";
import { sharedSize, sizeOf, unionOf } from "../../slide/clipping";
import { showsPlane } from "../../slide/focus";
import { liesIn } from "../../slide/frame";
import type { Classes } from "../classes";
import type { Editor, Mode } from "../editor";
import type { Ink, Joining, Outline } from "../joining";
import type { Messages } from "../messages";
import { coincides, isMarkOf } from "../objectMarks";
import type { Selection } from "../selection";
import type { Shapes } from "../shapes";
import { ClickedObject, type Stage } from "./clickedObject";
import type { OutlineServer, Prompts } from "./server";

const RETRY_MS = 700;
/** How long `finish` waits, which is enough to prepare a view. */
const PATIENCE_MS = 8000;
/** The outlines of neighbours overlap by up to this, in screen pixels. */
const TOUCH_PX = 4;
const KEPT_SHARE = 0.5;
const OVERTAKEN = "Your click was not used, because the outline has been changed since.";

interface Gesture {
  object: ClickedObject;
  /** It begins an object, refines it with one more point, appends another to it, or cuts one out of stored outlines. */
  purpose: "begin" | "refine" | "append" | "cut";
  prompts: Prompts;
  /** Her other edits until then. */
  otherMoves: number;
}

export interface Workplace {
  shapes: Shapes;
  classes: Classes;
  selection: Selection;
  joining: Joining;
  editor: Pick<Editor, "ink" | "erase">;
  shapeLayer: { near(area: Area): Shape[] };
}

export class ClickOutliner {
  /** Why the first gesture has to be asked about again. */
  delay = "";
  private current: ClickedObject | null = null;
  private waiting: Gesture[] = [];
  /** The stage that each object's waiting gestures build on. */
  private readonly awaited = new WeakMap<ClickedObject, Stage | undefined>();
  private readonly listeners: (() => void)[] = [];
  private working: Promise<void> | null = null;
  private ownMoves = 0;
  private isStoring = false;

  constructor(
    private readonly server: Pick<OutlineServer, "outline">,
    private readonly place: Workplace,
    private readonly messages: Messages,
  ) {
    place.shapes.onChange(() => this.dropOvertaken());
  }

  get isWaiting(): boolean {
    return this.waiting.length > 0;
  }

  /** Those of the object that is being refined, and those that wait for their outline. */
  get shownPrompts(): Prompts[] {
    const stored = this.current?.stage?.prompts;
    return [...(stored ? [stored] : []), ...this.waiting.map(({ prompts }) => prompts)];
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  click(at: XY, mode: Mode, view: ShownView): void {
    const [x, y] = at;
    const { current } = this;
    const stage = current?.stage;
    const isInOutline = stage !== undefined && liesIn(stage.outline, at);
    // No prompt can take away what the outline has been joined to.
    const cutsBase = mode === "erase" && stage?.base && liesIn(stage.base, at);
    const isAboutCurrent = isInOutline || (mode !== "new" && !cutsBase);
    if (current && isAboutCurrent && this.canRefine(current, at)) {
      this.enqueue(current, "refine", { points: [{ x, y, inside: mode !== "erase" }], box: null });
    } else {
      this.begin({ points: [{ x, y, inside: true }], box: null }, mode, view);
    }
  }

  box(box: Box, mode: Mode, view: ShownView): void {
    this.begin({ points: [], box }, mode, view);
  }

  /** The next gesture is about another object. Those that wait still get their outlines. */
  release(): void {
    this.current = null;
    this.changed();
  }

  /** Undoes the last gesture if it still waits, and was the last thing that she did. */
  takeBack(): boolean {
    if (this.waiting.at(-1)?.otherMoves !== this.otherMoves) return false;
    this.waiting.pop();
    this.changed();
    return true;
  }

  /** Resolves when no gesture waits, or after a few seconds. */
  async finish(): Promise<void> {
    if (this.isWaiting) await Promise.race([this.working, pause(PATIENCE_MS)]);
  }

  private get otherMoves(): number {
    return this.place.shapes.moves - this.ownMoves;
  }

  private canRefine(object: ClickedObject, at: XY): boolean {
    const { classId, plane } = this.place.editor.ink;
    const exists = object.stage !== undefined || this.waiting.some((gesture) => gesture.object === object);
    const hasSameInk = object.ink.classId === classId && object.ink.plane === plane;
    return exists && hasSameInk && containsCoordinate(object.view.bounds, at);
  }

  /** With nothing to refine, Shift and Alt do with the object what they do with a stroke of the brush. */
  private begin(prompts: Prompts, mode: Mode, view: ShownView): void {
    const { shapes, editor, selection } = this.place;
    const object = new ClickedObject(shapes, view, editor.ink, mode === "add" ? selection.shape?.id : undefined);
    this.current = mode === "erase" ? null : object;
    this.enqueue(object, mode === "erase" ? "cut" : "begin", prompts);
  }

  private enqueue(object: ClickedObject, purpose: Gesture["purpose"], prompts: Prompts): void {
    this.awaited.set(object, object.stage);
    this.waiting.push({ object, purpose, prompts, otherMoves: this.otherMoves });
    this.working ??= this.work().finally(() => {
      this.working = null;
    });
    this.changed();
  }

  private async work(): Promise<void> {
    for (let gesture = this.waiting[0]; gesture; gesture = this.waiting[0]) {
      try {
        await this.answer(gesture);
      } catch (error) {
        this.delay = error instanceof ApiError && isPassing(error) ? error.message : "";
        if (!this.delay && this.leave(gesture)) this.messages.toast(`No outline was made. ${(error as Error).message}`);
        if (!(error instanceof ApiError)) throw error;
      }
      this.changed();
      if (this.delay) await pause(RETRY_MS);
    }
  }

  private async answer(gesture: Gesture): Promise<void> {
    const { object, purpose } = gesture;
    const earlier = purpose === "refine" ? object.stage?.prompts : { points: [], box: null };
    if (!earlier) {
      this.leave(gesture); // its first click has made no outline, and has said why
      return;
    }
    const prompts = { points: [...earlier.points, ...gesture.prompts.points], box: gesture.prompts.box ?? earlier.box };
    const answer = await this.server.outline(object.view, object.ink.classId, prompts);
    this.delay = "";
    if (purpose === "refine" && failsToAdd(gesture.prompts, object.stage, answer.geometry)) {
      gesture.purpose = "append"; // it stays first in line, and is asked about alone
      return;
    }
    if (!this.leave(gesture)) return;
    const { moves } = this.place.shapes;
    this.isStoring = true;
    try {
      this.use(gesture, prompts, answer);
    } finally {
      this.isStoring = false;
      this.ownMoves += this.place.shapes.moves - moves;
    }
    this.dropOvertaken(object);
  }

  /** False if the gesture has been taken back or overtaken meanwhile. */
  private leave(gesture: Gesture): boolean {
    const wasWaiting = this.waiting.includes(gesture);
    this.waiting = this.waiting.filter((other) => other !== gesture);
    return wasWaiting;
  }

  private use(gesture: Gesture, prompts: Prompts, { geometry, model_version, note }: ClickedOutline): void {
    if (note || !geometry) this.messages.toast(note || "No object was found there. Try dragging a box around it.");
    if (!geometry) return;
    if (gesture.purpose !== "cut") this.store(gesture, prompts, geometry, model_version);
    else if (gesture.otherMoves === this.otherMoves) this.place.editor.erase(geometry, "outline", gesture.object.ink);
    else this.messages.toast(OVERTAKEN);
  }

  private store(
    { object, purpose, otherMoves }: Gesture,
    prompts: Prompts,
    outline: Area,
    version: number | null,
  ): void {
    const isLatest = otherMoves === this.otherMoves;
    const { shapes, joining, selection } = this.place;
    const { ink, stage } = object;
    const onto = shapes.all.get(stage?.shapeId ?? object.ontoId ?? "");
    const extended: Outline[] = onto && joining.mayExtend(onto, ink) ? [onto] : [];
    // The new outline replaces the last one, so the shape takes part with what it holds besides.
    if (purpose === "refine" && stage && extended[0]) extended[0] = { ...extended[0], geometry: stage.base ?? outline };
    const crossed = joining.crossedBy(outline, ink, TOUCH_PX * object.view.scale);
    const join = joining.join(outline, ink, extended, crossed, { origin: "clicked", model_version: version });
    const repeated = stage || extended.length ? undefined : this.markOf(outline, ink);
    const existing = repeated ?? (join.addsNothing && !stage ? join.members[0] : undefined);
    if (existing) {
      this.messages.toast(`That is already marked as ${this.place.classes.describeStored(existing)}.`);
    } else {
      shapes.join([join]);
      const held = join.members.map(({ geometry }) => geometry).filter((geometry) => geometry !== outline);
      object.record({ prompts, outline, shapeId: join.id, base: unionOf(held) });
    }
    // A late outline must not take the selection from what she has turned to since.
    if (isLatest && !selection.clicked) selection.follow(existing?.id ?? join.id);
  }

  private markOf(outline: Area, { classId, plane }: Ink): Shape | undefined {
    if (!this.place.joining.marksObjects) return undefined;
    const near = this.place.shapeLayer.near(outline);
    const inFocus = near.filter((shape) => shape.class_id !== null && showsPlane(plane, shape.plane));
    return inFocus.find((shape) => (shape.class_id === classId ? isMarkOf : coincides)(shape, outline));
  }

  /** A waiting refinement would overwrite whatever has happened to its shape since. `stored` has just moved on. */
  private dropOvertaken(stored?: ClickedObject): void {
    if (this.isStoring) return;
    if (stored) this.awaited.set(stored, stored.stage);
    const valid = this.waiting.filter(({ object }) => object.stage === this.awaited.get(object));
    if (valid.length < this.waiting.length) this.messages.toast(OVERTAKEN);
    this.waiting = valid;
    this.changed();
  }

  private changed(): void {
    for (const listener of this.listeners) listener();
  }
}

/** Whether a click that was to add has been ignored, or has taken the place of the outline so far. */
function failsToAdd({ points: [point] }: Prompts, last: Stage | undefined, outline: Area | null): boolean {
  if (!point?.inside || !last) return false;
  if (!outline || !liesIn(outline, [point.x, point.y])) return true;
  return sharedSize(outline, last.outline) < KEPT_SHARE * sizeOf(last.outline);
}

function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
