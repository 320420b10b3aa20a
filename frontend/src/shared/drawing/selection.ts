/** The selected shapes, and what she can do to all of them at once. A hidden shape is never among them. */
import type { Shape, ShapeClass, ShapeState } from "../apiTypes";
import { capitalised, counted } from "../dom";
import type { SlideInfo } from "../geometry";
import { isArea, sizeOf } from "../slide/clipping";
import { type Classes, takesClass } from "./classes";
import type { EditReports } from "./editReports";
import type { Hiding } from "./hiding";
import { mergerOf } from "./merging";
import type { Messages } from "./messages";
import { type Change, type Shapes, stateOf } from "./shapes";
import { areaText, lengthOf, lengthText } from "./sizes";

/** Each shape is a request of its own. */
export const MOST_CHANGED_TOGETHER = 5000;
const APPROVAL_WORDS = { approved: "", waiting: " It waits for approval.", returned: " It has been returned." };

export class Selection {
  /** Whether a card asks about the shape. A class is then meant for it, even after she has corrected its outline. */
  isInQuestion: (shape: Shape) => boolean = () => false;
  private ids = new Set<string>();
  /** Those of `ids` that exist and are shown. One that is deleted is selected again if undo brings it back. */
  private present: Shape[] = [];
  /** Whether she clicked the shape. One that is merely left over from drawing is not what the next class is for. */
  private chosen = false;
  private readonly listeners: (() => void)[] = [];

  constructor(
    private readonly shapes: Shapes,
    private readonly classes: Classes,
    private readonly reports: EditReports,
    private readonly messages: Messages,
    readonly hiding: Hiding,
  ) {
    shapes.onChange((ids) => {
      if (ids.some((id) => this.ids.has(id))) this.collect();
      this.changed();
    });
    hiding.onChange(() => {
      this.collect();
      this.changed();
    });
  }

  get all(): Shape[] {
    return this.present;
  }

  /** The selected shape, if there is exactly one. */
  get shape(): Shape | undefined {
    return this.present.length === 1 ? this.present[0] : undefined;
  }

  /** The selected shape, if she has clicked it rather than just drawn it. */
  get clicked(): Shape | undefined {
    return this.chosen ? this.shape : undefined;
  }

  /** Where the shape comes from, and whether the server has it as it is shown. */
  get about(): string {
    const { shape } = this;
    if (!shape) return "";
    const by = shape.author ? ` by ${shape.author}` : "";
    const isChanged = shape.editor !== shape.author && shape.approval !== "returned";
    const changed = isChanged ? `; changed by ${shape.editor ?? "an import"}` : "";
    const outlined = shape.outlined_in_bulk ? " A model has drawn its outline." : "";
    const origin = `${capitalised(originOf(shape))}${by}${changed}.${outlined}${APPROVAL_WORDS[shape.approval]}`;
    if (this.shapes.isWaiting(shape.id)) return `${origin} Waiting to be saved.`;
    const outvoted = this.reports.outvotedLabel(shape.id);
    return outvoted ? `${origin} Your label ${outvoted} is outvoted.` : origin;
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  has(id: string): boolean {
    return this.ids.has(id);
  }

  /** She has clicked this shape, or no shape. */
  choose(id: string | null): void {
    this.chooseAll(id ? [id] : []);
  }

  chooseAll(ids: string[]): void {
    this.select(ids, true);
  }

  add(ids: string[]): void {
    this.chooseAll([...this.chosenIds, ...ids]);
  }

  /** Adds the shape to those that she has clicked, or takes it out. */
  toggle(id: string): void {
    const { chosenIds } = this;
    this.chooseAll(chosenIds.includes(id) ? chosenIds.filter((other) => other !== id) : [...chosenIds, id]);
  }

  /** Selects what she has just made. */
  follow(id: string): void {
    this.select([id], false);
  }

  /** She has turned to drawing. A single shape stays selected, so that strokes can be added to it. */
  release(): void {
    if (this.ids.size > 1) this.choose(null);
    this.chosen = false;
  }

  /** The class is for the next shapes, and for the selected ones if she has clicked them and can see one. */
  pickClass(picked: ShapeClass, isInView: (shape: Shape) => boolean): void {
    this.classes.activate(picked);
    const isMeant = this.chosen || this.present.some(this.isInQuestion);
    if (isMeant && this.present.some(isInView)) this.reclassify(picked.id);
  }

  /** Where people have labelled a shape, the class is her label, and their majority decides. */
  reclassify(classId: number): void {
    const classed = this.present.filter(takesClass);
    if (!classed.length || !this.classes.get(classId)) return;
    const name = this.classes.nameOf(classId);
    const changesHerLabel = (shape: Shape) =>
      shape.class_id !== classId || shape.tied !== null || this.reports.outvotedLabel(shape.id) !== undefined;
    const changed = classed.filter(changesHerLabel);
    if (changed.length) this.change(changed, { class_id: classId }, `The change to ${name}`);
    else this.messages.toast(`New shapes will be ${name}, like the selected ${this.shape ? "one" : "ones"}.`);
  }

  remove(): void {
    if (this.present.length) this.change(this.present, { deleted: true }, "The deletion");
  }

  merge(): void {
    if (this.isTooMany(this.present)) return;
    const merger = mergerOf(this.present);
    if (typeof merger === "string") {
      this.messages.toast(merger);
    } else if (this.shapes.join([merger])) {
      this.reports.followMerger(merger);
      this.choose(merger.id);
    }
  }

  /** A shape that is left over from drawing is no part of what she goes on to select. */
  private get chosenIds(): string[] {
    return this.chosen ? this.present.map(({ id }) => id) : [];
  }

  /** As one step. Shapes that the user may not change are left alone. */
  private change(wanted: Shape[], fields: Partial<ShapeState>, what: string): void {
    if (this.isTooMany(wanted)) return;
    const free = wanted.filter(({ id }) => !this.shapes.whyLocked(id));
    const opinion = "class_id" in fields ? ({ opinion: "given" } as const) : {};
    // If none is free, applying the changes says why.
    const changes = (free.length ? free : wanted).map(
      (shape): Change => [shape.id, { ...stateOf(shape), ...fields }, { base_version: shape.version, ...opinion }],
    );
    if (!this.shapes.apply(changes)) return;
    const ids = free.map(({ id }) => id);
    if (wanted.length > 1) this.reports.followAll(ids, what, wanted.length - free.length);
    else this.reports.follow(ids[0] ?? "", what);
  }

  private isTooMany({ length }: Shape[]): boolean {
    if (length <= MOST_CHANGED_TOGETHER) return false;
    this.messages.toast(`At most ${counted(MOST_CHANGED_TOGETHER, "shape")} can be changed at once. Select fewer.`);
    return true;
  }

  private select(ids: string[], chosen: boolean): void {
    this.hiding.reveal(ids.flatMap((id) => this.shapes.all.get(id) ?? []));
    this.ids = new Set(ids);
    this.chosen = chosen;
    this.collect();
    this.changed();
  }

  private collect(): void {
    this.present = [];
    for (const id of this.ids) {
      const shape = this.shapes.all.get(id);
      if (shape && this.hiding.hides(shape)) this.ids.delete(id);
      else if (shape && !shape.deleted) this.present.push(shape);
    }
  }

  private changed(): void {
    for (const listener of this.listeners) listener();
  }
}

const ORIGIN_WORDS: Partial<Record<Shape["origin"], string>> = {
  clicked: "outlined with a click",
  preview: "accepted from the live preview",
  similar: "accepted as a similar place",
};

/** How the shape came about, such as "accepted from version 3". */
export function originOf({ origin, model_version }: Shape): string {
  const words = ORIGIN_WORDS[origin];
  if (!model_version) return words ?? origin;
  return words ? `${words} (version ${model_version})` : `${origin} from version ${model_version}`;
}

/** Such as "Tinea, 2,500 µm²" or "Budding, on plane 3". */
export function titleOf(shape: Shape, classes: Classes, { mpp }: Pick<SlideInfo, "mpp">): string {
  const { name, geometry } = shape;
  const parts = [name || capitalised(classes.describeStored(shape))];
  if (isArea(geometry)) parts.push(areaText(sizeOf(geometry), mpp));
  if (geometry.type === "LineString") parts.push(lengthText(lengthOf(geometry), mpp));
  if (shape.plane !== null) parts.push(`on plane ${shape.plane + 1}`);
  return parts.join(", ");
}
