/** A snapshot while it is painted, and what its layers and its legend have in common. */
import { element } from "../../shared/dom";
import { SlideCanvas } from "../../shared/drawing/slideCanvas";
import type { Box, Geometry } from "../../shared/geometry";
import { viewRotation } from "../../shared/slide/orientation";
import type { Appearance } from "../../shared/slide/styles";
import type { Figure } from "./figure";

/** A line of the legend. `form` is how its things are drawn. */
export interface Key {
  text: string;
  /** Its lines, the lowest first. */
  looks: Appearance[];
  form: "outline" | "point" | "dot";
}

/** Something that she can choose to show on the slide. */
export interface Choice {
  label: string;
  /** Whether it is on the screen. */
  isShown: boolean;
  /** Returns the keys of what has come into the picture. */
  paint(sheet: Sheet): Promise<Key[]> | Key[];
}

export function blankCanvas(width: number, height: number): CanvasRenderingContext2D {
  const context = element("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error("This browser cannot make so large a picture. Choose fewer dots per inch.");
  return context;
}

export class Sheet {
  readonly context: CanvasRenderingContext2D;
  private lineCanvas: SlideCanvas | null = null;

  /** `signal` says that it is no longer wanted. `progress` is told the share of a layer's tiles that are there. */
  constructor(
    readonly figure: Figure,
    readonly signal: AbortSignal,
    readonly progress: (share: number) => void = () => {},
  ) {
    this.context = blankCanvas(figure.width, figure.height);
  }

  /** For outlines and dots. It lies along the slide's axes, until `finishLines` lays it over the picture. */
  get lines(): SlideCanvas {
    const { scale, unit, view } = this.figure;
    const turn = { rotation: viewRotation(view.orientation), mirrored: view.orientation.flipped };
    this.lineCanvas ??= new SlideCanvas(element("canvas", {}), this.figure.boxUnder(), scale * unit, unit, turn);
    return this.lineCanvas;
  }

  /** Draws it if it shows in the picture, and then says in which form. Without a geometry, it is a dot. */
  draw(geometry: Geometry | undefined, box: Box, looks: Appearance[]): Key["form"] | undefined {
    const { figure, lines } = this;
    if (geometry && !lines.isTiny(box)) {
      if (
        !figure.shows(
          geometry,
          looks.some(({ fill }) => fill),
        )
      )
        return undefined;
      for (const appearance of looks) lines.draw(geometry, box, appearance);
      return "outline";
    }
    if (!figure.showsMiddleOf(box)) return undefined;
    for (const appearance of looks) lines.dot(box, appearance);
    return box[0] === box[2] && box[1] === box[3] ? "point" : "dot";
  }

  finishLines(): void {
    if (!this.lineCanvas) return;
    const { context, figure } = this;
    const { element: canvas, box } = this.lineCanvas;
    context.save();
    figure.enterSlide(context);
    context.drawImage(canvas, box[0], box[1], canvas.width * figure.scale, canvas.height * figure.scale);
    context.restore();
  }
}

/** One key for things that were drawn in these forms, or none if nothing was drawn. */
export function keyFor(text: string, looks: Appearance[], forms: Set<Key["form"] | undefined>): Key[] {
  const form = (["outline", "point", "dot"] as const).find((drawn) => forms.has(drawn));
  return form ? [{ text, looks, form }] : [];
}
