/** The viewer's state with an editor, on a slide without a map. */
import type { Shape } from "../src/shared/apiTypes";
import { Editor } from "../src/shared/drawing/editor";
import { Joining } from "../src/shared/drawing/joining";
import type { Area, Plane, ShownView, XY } from "../src/shared/geometry";
import { isArea, sizeOf } from "../src/shared/slide/clipping";
import { liesIn } from "../src/shared/slide/frame";
import { openViewer, RING, theirShape } from "./viewerRig";

export const SLIDE = { width: 900, height: 600 };
export const VIEW: ShownView = { bounds: [0, 0, 900, 600], scale: 1, plane: null, windows: "" };

export const ownShape = (fields: Partial<Shape>) =>
  theirShape({ author: "annotator", author_id: 7, editor: "annotator", ...fields });

export function openDrawing({ marksObjects = false, trainee = false } = {}) {
  const viewer = openViewer({ trainee });
  const { shapes, classes, selection, regions, messages } = viewer;
  const live = () => [...shapes.all.values()].filter(({ deleted }) => !deleted);
  const shapeLayer = {
    selection,
    focus: { plane: null as Plane },
    near: live,
    at: (point: XY) => live().filter(({ geometry }) => isArea(geometry) && liesIn(geometry, point)),
    get selected() {
      return selection.shape;
    },
  };
  classes.activate(RING);
  const joining = new Joining(shapes, shapeLayer, marksObjects);
  const editor = new Editor(SLIDE as never, shapes, shapeLayer, classes, regions, joining, messages);
  const sizes = () => live().map(({ geometry }) => sizeOf(geometry as Area));
  return { ...viewer, shapeLayer, joining, editor, live, sizes };
}
