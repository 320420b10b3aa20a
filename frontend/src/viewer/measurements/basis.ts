/** What all figures about the slide rest on: its annotations, label and classes, and the promoted version's prediction. */
import type { Live } from "../../shared/apiTypes";
import type { Shapes } from "../../shared/drawing/shapes";

export type ModelState = Pick<Live, "verdict" | "withheld" | "classes" | "consensus">;

export class Basis {
  /** The version whose overlay is on the screen. */
  shownVersion: number | null = null;
  /** All but the annotations. It is empty until the first poll has brought them. */
  model = "";

  constructor(private readonly shapes: Shapes) {}

  get isKnown(): boolean {
    return this.model !== "";
  }

  /** It changes whenever a figure may have. It is null while the server lacks some of her edits. */
  get name(): string | null {
    return this.shapes.hasUnsavedAnnotations ? null : `${this.shapes.lastAnnotationEdit} ${this.model}`;
  }

  update({ verdict, withheld, classes, consensus }: ModelState, shownVersion: number | null): void {
    this.model = JSON.stringify([verdict?.id, withheld, classes, consensus]);
    this.shownVersion = shownVersion;
  }

  /** Who made the figures of an answer, and that it is not the version on the screen, where that is so. */
  credit({ source, version }: { source: string; version: number | null }): string {
    const made = source ? `Source: ${source}.` : "";
    if (this.shownVersion === null || this.shownVersion === version) return made;
    const used = version === null ? "only a version that is in use counts" : "figures come from the one in use";
    return `${made} The overlay shows version ${this.shownVersion}, but ${used}.`.trim();
  }
}
