/** The selected shape, and what picking a class does to it. */
import type { Shape, ShapeClass } from "../apiTypes";
import { capitalised } from "../dom";
import type { SlideInfo } from "../geometry";
import { isArea, sizeOf } from "../slide/clipping";
import { type Classes, takesClass } from "./classes";
import type { EditReports } from "./editReports";
import type { Messages } from "./messages";
import type { Shapes } from "./shapes";
import { areaText, lengthOf, lengthText } from "./sizes";

export class Selection {
  private id: string | null = null;
  /** Whether she clicked the shape. One that is merely left over from drawing is not what the next class is for. */
  private chosen = false;
  private readonly listeners: (() => void)[] = [];

  constructor(
    private readonly shapes: Shapes,
    private readonly classes: Classes,
    private readonly reports: EditReports,
    private readonly messages: Messages,
  ) {
    shapes.onChange(() => this.changed());
  }

  get shape(): Shape | undefined {
    const shape = this.shapes.all.get(this.id ?? "");
    return shape?.deleted ? undefined : shape;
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
    const changed = shape.editor !== shape.author ? `; changed by ${shape.editor ?? "an import"}` : "";
    const outlined = shape.outlined_in_bulk ? " A model has drawn its outline." : "";
    const origin = `${capitalised(originOf(shape))}${by}${changed}.${outlined}`;
    if (this.shapes.isWaiting(shape.id)) return `${origin} Waiting to be saved.`;
    const outvoted = this.reports.outvotedLabel(shape.id);
    return outvoted ? `${origin} Your label ${outvoted} is outvoted.` : origin;
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** She has clicked this shape, or no shape. */
  choose(id: string | null): void {
    this.id = id;
    this.chosen = true;
    this.changed();
  }

  /** Selects what she has just made. */
  follow(id: string): void {
    this.id = id;
    this.chosen = false;
    this.changed();
  }

  /** She has turned to drawing. The shape stays selected, so that strokes can be added to it. */
  release(): void {
    this.chosen = false;
  }

  /** The class is for the next shapes, and for the selected one if she has clicked it and can see it. */
  pickClass(picked: ShapeClass, isInView: (shape: Shape) => boolean): void {
    this.classes.activate(picked);
    if (this.chosen && this.shape && isInView(this.shape)) this.reclassify(picked.id);
  }

  reclassify(classId: number): void {
    const { shape } = this;
    if (!shape || !takesClass(shape) || !this.classes.get(classId)) return;
    const changesHerLabel = shape.tied !== null || this.reports.outvotedLabel(shape.id) !== undefined;
    if (shape.class_id === classId && !changesHerLabel) {
      this.messages.toast(`New shapes will be ${this.classes.nameOf(classId)}, like the selected one.`);
      return;
    }
    this.shapes.reclassify(shape, classId);
    this.reports.follow(shape.id, `The change to ${this.classes.nameOf(classId)}`);
  }

  remove(): void {
    const { shape } = this;
    if (!shape) return;
    this.shapes.update(shape, { deleted: true });
    this.reports.follow(shape.id, "The deletion");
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
