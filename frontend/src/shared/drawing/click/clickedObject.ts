/** One object that she outlines with clicks: the prompts so far, and the shape that holds their outline. */
import type { Area, ShownView } from "../../geometry";
import type { Ink } from "../joining";
import type { Shapes, Step } from "../shapes";
import type { Prompts } from "./server";

/** The object after one gesture. */
export interface Stage {
  prompts: Prompts;
  outline: Area;
  shapeId: string;
  /** What the shape holds beside the outline, because that has joined others. */
  base: Area | null;
  step: Step | undefined;
}

export class ClickedObject {
  private readonly stages: Stage[] = [];

  /** All its prompts go with the `view` of the first, which the server has prepared. `ontoId` is a shape to add to. */
  constructor(
    private readonly shapes: Shapes,
    readonly view: ShownView,
    readonly ink: Ink,
    readonly ontoId?: string,
  ) {}

  /** It follows undo and redo. There is none once anything else has changed the shape. */
  get stage(): Stage | undefined {
    return this.stages.findLast(({ shapeId, step }) => step && this.shapes.lastStepOf(shapeId) === step);
  }

  /** Call this straight after storing the outline. */
  record(stage: Omit<Stage, "step">): void {
    this.stages.push({ ...stage, step: this.shapes.lastStepOf(stage.shapeId) });
  }
}
