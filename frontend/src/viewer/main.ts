/** Puts the viewer together, and keeps it in step with the server. */
import { ApiError, api, type Page } from "../shared/api";
import { byId } from "../shared/dom";
import { ownOutbox } from "../shared/ownOutbox";
import { Classes } from "./classes";
import { Editor } from "./editor";
import { FindingLayer } from "./findingLayer";
import { flip } from "./frame";
import { type Bindings, listenToKeys } from "./keys";
import { LabelPanel } from "./labelPanel";
import { toast } from "./messages";
import { ModelPanel } from "./modelPanel";
import { Overlay } from "./overlay";
import { Review } from "./review";
import { ReviewedView } from "./reviewedView";
import { SaveState } from "./saveState";
import { SelectionPanel } from "./selectionPanel";
import { ShapeLayer } from "./shapeLayer";
import { Shapes } from "./shapes";
import { SlideMap } from "./slideMap";
import { Toolbox } from "./tools/toolbox";
import type { Label, Live, Setup, Shape } from "./types";

const POLL_MS = 1500;
const CLICK_REACH_PX = 5;

const setup: Setup = JSON.parse(byId("setup").textContent ?? "");
const { slide } = setup;
const outbox = ownOutbox();
const classes = new Classes(setup.classes);
const slideMap = new SlideMap(slide, `/api/slides/${slide.id}/tiles/`);
const shapes = new Shapes(setup, outbox);
const shapeLayer = new ShapeLayer(shapes, classes);
const editor = new Editor(slide, shapes, shapeLayer, classes);
const overlay = new Overlay(slide, slideMap, classes);
const findings = new FindingLayer(slideMap, shapes, shapeLayer, classes);
const review = new Review(slideMap, findings, shapes, shapeLayer, classes);
for (const layer of [overlay.group, findings.layer, shapeLayer.layer]) slideMap.map.addLayer(layer);
const toolbox = new Toolbox(slideMap, editor, shapeLayer, classes, slide.mpp);
const selection = new SelectionPanel(shapes, shapeLayer, classes, slide.mpp);
const labels = new LabelPanel(setup, outbox);
const saveState = new SaveState(outbox, shapes, classes);
const reviewedView = new ReviewedView(slideMap, shapes, shapeLayer, editor, classes);
const model = new ModelPanel(setup, overlay, [findings, review], reviewedView, {
  takeBrush: () => toolbox.choose("brush"),
  saved: () => outbox.flush().then(() => outbox.edits.length === 0),
  poll: () => void poll(),
});

function toggle(id: string, apply: (on: boolean) => void): () => void {
  const box = byId<HTMLInputElement>(id);
  box.onchange = () => apply(box.checked);
  return () => box.click();
}

/** She cannot judge a finding through its own paint, so the overlay steps aside while one is in focus. */
function showOverlay(): void {
  overlay.group.setVisible(byId<HTMLInputElement>("show-overlay").checked && !review.focused);
}
review.onFocus = showOverlay;

function undoOrRedo(done: boolean): void {
  if (!done) toast("That step stays, because a colleague has changed the shape since. Its history has every version.");
}

const bindings: Bindings = {
  A: toggle("show-shapes", (on) => shapeLayer.layer.setVisible(on)),
  D: toggle("show-findings", (on) => findings.layer.setVisible(on)),
  C: toggle("show-overlay", showOverlay),
  F: toggle("fill-shapes", (on) => {
    shapeLayer.filled = on;
    shapeLayer.layer.changed();
  }),
  N: () => void review.step(1),
  "Shift+N": () => void review.step(-1),
  Y: () => review.accept(),
  X: () => review.decide(null),
  // On a finding, Shift is only left over from stepping back.
  "Shift+Y": () => (review.focused ? review.accept() : labels.answer(0)),
  "Shift+X": () => (review.focused ? review.decide(null) : labels.answer(1)),
  "Shift+V": () => reviewedView.mark(),
  "Ctrl+Z": () => toolbox.tool?.key?.("Backspace") || undoOrRedo(shapes.undo()),
  "Ctrl+Shift+Z": () => undoOrRedo(shapes.redo()),
  "Ctrl+Y": () => undoOrRedo(shapes.redo()),
  Delete: () => selection.remove(),
  Backspace: () => toolbox.name === "move" && selection.remove(),
  Escape: () => {
    toolbox.tool?.end(false);
    review.focus(null);
    shapeLayer.select(null);
  },
  Home: () => slideMap.fit(),
  PageUp: () => byId("previous-slide").click(),
  PageDown: () => byId("next-slide").click(),
  "?": () => byId<HTMLDialogElement>("keys").showModal(),
};
/** These may be held down. A held Y or X would settle findings that she has never seen. */
const repeatable: Bindings = {
  "[": () => toolbox.resize(0.85),
  "]": () => toolbox.resize(1.18),
  "+": () => slideMap.zoom(1.5),
  "=": () => slideMap.zoom(1.5),
  "-": () => slideMap.zoom(1 / 1.5),
  ArrowLeft: () => slideMap.pan(-0.25, 0),
  ArrowRight: () => slideMap.pan(0.25, 0),
  ArrowUp: () => slideMap.pan(0, -0.25),
  ArrowDown: () => slideMap.pan(0, 0.25),
};
for (const each of document.querySelectorAll<HTMLElement>("button[data-tool]")) {
  bindings[each.dataset.key ?? ""] = () => each.click();
}
const buttons = { undo: "Ctrl+Z", redo: "Ctrl+Shift+Z", fit: "Home", "mark-reviewed": "Shift+V", "show-keys": "?" };
for (const [id, key] of Object.entries(buttons)) byId(id).onclick = () => bindings[key]?.();

listenToKeys(
  (name, repeated) => {
    if (toolbox.tool?.key?.(name)) return true;
    const picked = classes.list.find((each) => each.key === name);
    const action = picked ? () => classes.onPick(picked) : (repeatable[name] ?? bindings[name]);
    if (!repeated || name in repeatable) action?.();
    return action !== undefined;
  },
  (panning) => toolbox.setPanning(panning),
);

classes.onEdited = () => shapeLayer.layer.changed();
classes.onPick = (picked) => {
  if (review.focused) return review.decide(picked.id);
  classes.activate(picked);
  // With a drawing tool she is choosing for the next shape; the last one merely happens to be selected still.
  if (toolbox.name === "move") selection.reclassify(picked.id);
};
toolbox.onUse = () => {
  review.focus(null);
  if (!shapeLayer.layer.getVisible() && toolbox.name !== "ruler") bindings.A?.();
};
slideMap.map.on("click", ({ coordinate, originalEvent }) => {
  if (toolbox.name !== "move" || originalEvent.altKey) return;
  const finding = findings.at(flip(coordinate));
  const [shape] = shapeLayer.layer.getVisible() ? shapeLayer.at(flip(coordinate), CLICK_REACH_PX * slideMap.scale) : [];
  shapeLayer.select(shape?.id ?? null);
  review.focus(finding ?? null);
});
function showUndoState(): void {
  byId<HTMLButtonElement>("undo").disabled = !shapes.canUndo;
  byId<HTMLButtonElement>("redo").disabled = !shapes.canRedo;
}
shapes.onChange(showUndoState);

let timer: ReturnType<typeof setTimeout> | undefined;
let labelsSaved = 0;

async function poll(): Promise<void> {
  try {
    if (document.hidden) return;
    const [[x, y], labelsBefore] = [slideMap.centre, labelsSaved];
    const live = await api<Live>("POST", `/api/slides/${slide.id}/live/`, { x, y });
    classes.update(live.classes);
    if (labelsBefore === labelsSaved) labels.show(live.labels);
    byId("colleagues").textContent = live.colleagues.length ? `Also here: ${live.colleagues.join(", ")}` : "";
    await shapes.catchUp(live.edits);
    model.update(live);
    if (saveState.connection !== "online") slideMap.retryTiles();
    saveState.connection = "online";
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    saveState.connection = [401, 403, 404].includes(error.status) ? "signed-out" : "offline";
  } finally {
    saveState.show();
    clearTimeout(timer);
    timer = setTimeout(poll, POLL_MS);
  }
}

await outbox.load();
shapes.showWaiting();
outbox.onChange = () => saveState.show();
outbox.onSaved = ({ url }, answer) => {
  if (shapes.idOf(url)) shapes.receive([answer as Shape]);
  if (url !== labels.url) return;
  labelsSaved++;
  labels.show((answer as Page<Label>).results);
};
void outbox.flush();
void poll();
