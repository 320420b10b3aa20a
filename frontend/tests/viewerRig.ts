/** The viewer's state without a page. Its requests wait until a test answers them as the server would. */
import "fake-indexeddb/auto";
import { ApiError } from "../src/shared/api";
import type { Shape, ShapeClass } from "../src/shared/apiTypes";
import { Classes } from "../src/shared/drawing/classes";
import { EditReports } from "../src/shared/drawing/editReports";
import { Hiding } from "../src/shared/drawing/hiding";
import { Refusals } from "../src/shared/drawing/refusals";
import { ReviewedRegions } from "../src/shared/drawing/reviewedRegions";
import { SaveState } from "../src/shared/drawing/saveState";
import { Selection } from "../src/shared/drawing/selection";
import { Shapes } from "../src/shared/drawing/shapes";
import { type Edit, Outbox } from "../src/shared/outbox";
import { rectangle } from "../src/shared/slide/clipping";
import { OwnLabel } from "../src/viewer/ownLabel";

export const PARASITE = { id: 1, name: "parasite", is_target: true, provisional: true } as ShapeClass;
export const RING = { id: 2, name: "ring", is_target: true } as ShapeClass;
export const SCHIZONT = { id: 3, name: "schizont", is_target: true } as ShapeClass;
export const DEBRIS = { id: 4, name: "debris", is_target: false } as ShapeClass;

export const box = (x0: number, y0: number, x1: number, y1: number) => rectangle([x0, y0], [x1, y1]);

/** A ring that the colleague has drawn. */
export function theirShape(fields: Partial<Shape> = {}): Shape {
  const state = { kind: "outline", class_id: RING.id, geometry: box(0, 0, 10, 10), plane: null, deleted: false };
  const history = { version: 1, sequence: 1, origin: "drawn", author: "colleague", editor: "colleague" };
  return {
    id: "theirs",
    approval: "approved",
    author_id: 8,
    tied: null,
    name: "",
    model_version: null,
    ...state,
    ...history,
    ...fields,
  } as Shape;
}

let users = 0;

export function openViewer({ trainee = false } = {}) {
  const setup = { slide: { id: 1, width: 900, height: 600 }, user: { id: 7, name: "annotator", trainee } } as never;
  const said: string[] = [];
  const messages = { toast: (text: string) => void said.push(text), advise: (text: string) => void said.push(text) };
  const replies: ((edit: Edit) => unknown)[] = [];
  const outbox = new Outbox(`viewer-${users++}`, async (edit) => {
    const reply = replies.shift();
    if (!reply) throw new ApiError(0, null);
    return reply(edit);
  });
  const classes = new Classes([PARASITE, RING, SCHIZONT, DEBRIS], { getItem: () => null, setItem() {} });
  const shapes = new Shapes(setup, outbox, "/shapes/");
  const reports = new EditReports(shapes, classes, messages);
  shapes.onLocked = messages.toast;
  const hiding = new Hiding(shapes);
  const selection = new Selection(shapes, classes, reports, messages, hiding);
  const regions = new ReviewedRegions({ width: 900, height: 600 }, shapes, selection, reports, messages);
  const refusals = new Refusals(outbox, shapes, classes, messages);
  const label = new OwnLabel(setup, outbox, messages);
  outbox.onChange = () => refusals.update();
  outbox.onRefused = (edit, error) => label.refused(edit, error);
  outbox.onSaved = (edit, answer) => {
    reports.saved(edit, answer);
    label.saved(edit, answer);
  };

  /** Answers the oldest request. The rest stay offline. */
  async function reply(answer: (edit: Edit) => unknown) {
    await outbox.flush();
    replies.push(answer);
    await outbox.flush();
  }
  const store = (otherwise: Partial<Shape> = {}) =>
    reply(({ url, body }) => {
      const stored = { ...body, id: shapes.idOf(url), version: Number(body.base_version) + 1, editor: "annotator" };
      return theirShape({ ...stored, ...otherwise } as Shape);
    });
  const refuse = (status: number, body: unknown) => reply(() => Promise.reject(new ApiError(status, body)));
  const state = {
    outbox,
    classes,
    shapes,
    hiding,
    selection,
    regions,
    refusals,
    label,
    saveState: new SaveState(outbox),
  };
  const waiting = () => outbox.edits.map(({ url, body }) => ({ id: shapes.idOf(url), ...body }));
  return { ...state, messages, said, reply, store, refuse, waiting };
}
