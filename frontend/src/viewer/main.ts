/** The project's viewer: shared shapes, labels and the model. */
import { api } from "../shared/api";
import type { Live } from "../shared/apiTypes";
import { byId } from "../shared/dom";
import { Drawing } from "../shared/drawing/drawing";
import { messages } from "../shared/drawing/messages";
import { readSetup, type Setup } from "../shared/setup";
import { linesOf } from "../shared/slide/frame";
import { toggle } from "../shared/slide/navigation";
import { REACH_PX } from "../shared/slide/pointerTolerance";
import { Approval } from "./approval/approval";
import { FindingCard } from "./findingCard";
import { FindingLayer } from "./findingLayer";
import { FindingWalk } from "./findingWalk";
import { finishButtons } from "./finishButtons";
import { LabelPanel } from "./labelPanel";
import { Legend } from "./legend";
import { LegendPanel } from "./legendPanel";
import { LivePreview } from "./livePreview/livePreview";
import { Measurements } from "./measurements/measurements";
import { ModelPanel } from "./modelPanel";
import { Notes } from "./notes/notes";
import { Overlay } from "./overlay";
import { OwnLabel } from "./ownLabel";
import { QueuePanel } from "./queue/panel";
import { ReviewedView } from "./reviewedView";
import { SimilarLinks } from "./similarLinks";
import { SnapshotDialog } from "./snapshot/snapshotDialog";
import { TracePanel } from "./trace/tracePanel";
import { VersionFlip } from "./versionFlip";

const setup = readSetup<Setup & { hasPreview: boolean; findsSimilar: boolean }>();
const { slide } = setup;
const drawing = new Drawing(setup, `/api/slides/${slide.id}/`, "/api/shapes/");
const { outbox, classes, slideMap, shapes, shapeLayer } = drawing;
const legend = new Legend(setup.projectId, classes, localStorage);
const overlay = new Overlay(slide, slideMap, legend);
const findings = new FindingLayer(shapes, shapeLayer, classes, legend);
const walk = new FindingWalk(findings, shapes, classes, messages);
const findingCard = new FindingCard(walk, drawing);
const measurements = new Measurements(slide, drawing, (id) => legend.isHidden(id));
const preview = setup.hasPreview ? new LivePreview(slide, drawing, { legend, overlay, findings }) : null;
const similar = setup.findsSimilar ? new SimilarLinks(drawing, walk) : null;
new SnapshotDialog(slide.id, drawing, { legend, overlay, findings });
new TracePanel(slide, slideMap);
for (const layer of [overlay.layer, findings.layer, preview?.layer, measurements.layer, shapeLayer.layer]) {
  if (layer) slideMap.map.addLayer(layer);
}
const reach = () => REACH_PX.shape * slideMap.scale;
new LegendPanel(legend, slideMap, (point, pixel) => findings.classAt(point, reach()) ?? overlay.classAt(pixel));
legend.onChange(() => {
  if (walk.focused && legend.isHidden(walk.focused.class_id)) walk.focus(null);
  measurements.update();
});
const ownLabel = new OwnLabel(setup, outbox, messages);
const approval = new Approval(setup, drawing, ownLabel);
const labels = new LabelPanel(ownLabel, (answer) => approval.correctLabel(answer));
const paintsRegions = "paintsRegions" in byId("mark-reviewed").dataset;
const reviewedView = new ReviewedView(slideMap, shapes, drawing.regions, classes, paintsRegions);
const queue = new QueuePanel(setup, drawing);
const notes = new Notes(slide, drawing);
const versions = new VersionFlip(slide.id);
const displays = [legend, findings, walk, ...(preview ? [preview] : [])];
const model = new ModelPanel(setup, overlay, versions, displays, reviewedView, {
  takeBrush: () => drawing.toolbox.choose("brush"),
  saved: () => drawing.saveAll(),
  poll: () => void drawing.poll(),
});

/** The overlay is hidden where it would cover what she looks at: a finding that is judged, or the density map. */
function showOverlay(): void {
  const judging = walk.focused || approval.isOpen || (queue.item && queue.item.kind !== "slide");
  overlay.layer.setVisible(byId<HTMLInputElement>("show-overlay").checked && !judging && !measurements.showsDensity);
  findings.layer.setVisible(byId<HTMLInputElement>("show-findings").checked && !queue.showsAllClasses);
  queue.cover(walk.focused !== null);
  approval.cover(walk.focused !== null || queue.isOpen);
  preview?.cover(Boolean(judging) || measurements.showsDensity);
}
findingCard.onFocus = () => {
  showOverlay();
  measurements.showFinding(walk.focused);
  similar?.show();
};
measurements.onToggle = showOverlay;
queue.onShow = showOverlay;
approval.onToggle = showOverlay;
byId("mark-reviewed").onclick = () => reviewedView.mark();
for (const form of document.querySelectorAll<HTMLFormElement>("form[data-sends-view]")) {
  form.onformdata = ({ formData }) => {
    const [ring = []] = linesOf(slideMap.visibleArea);
    for (const value of ring.slice(0, -1).flat()) formData.append("corners", String(value));
  };
}

function answerSlide(key: string, index: number): void {
  // On a finding, Shift is only left over from stepping back.
  if (walk.focused && key === "Shift+Y") void walk.accept();
  else if (walk.focused && key === "Shift+X") void walk.decide(null);
  else if (queue.item?.kind === "slide") queue.label(index);
  else labels.answer(index);
}

outbox.onRefused = (edit, error) => ownLabel.refused(edit, error);
await drawing.start({
  keys: {
    D: toggle("show-findings", (on) => {
      findings.layer.setVisible(on && !queue.showsAllClasses);
      queue.layer.setVisible(on);
    }),
    C: toggle("show-overlay", showOverlay),
    N: () => queue.step(1) || void walk.step(1),
    "Shift+N": () => queue.step(-1) || void walk.step(-1),
    Y: () => (walk.focused ? walk.accept() : queue.decide(true)),
    X: () => (walk.focused ? walk.decide(null) : queue.decide(false)),
    Q: () => queue.next(),
    S: () => queue.answer({ answer: "skip" }),
    U: () => queue.undo(),
    Enter: () => queue.answer({ answer: "drawn" }),
    T: () => versions.flip(),
    ...finishButtons(slide.id, drawing, notes),
    ...approval.keys,
    ...measurements.keys,
    ...preview?.keys,
    ...notes.keys,
    ...(similar && { "Shift+S": () => similar.follow() }),
    ...Object.fromEntries(labels.keys.map((key, index) => [key, () => answerSlide(key, index)])),
    "Shift+V": () => reviewedView.mark(),
  },
  cardKeys: () => approval.cardKeys,
  async fetchChanges() {
    const [x, y] = slideMap.centre;
    const receiveLabels = ownLabel.startPoll();
    const live = await api<Live>("POST", `/api/slides/${slide.id}/live/`, { x, y });
    classes.update(live.classes);
    receiveLabels(live.labels, live.consensus);
    byId("colleagues").textContent = live.colleagues.length ? `Also here: ${live.colleagues.join(", ")}` : "";
    await shapes.catchUp(live.edits);
    preview?.followEdits();
    await approval.polled();
    await versions.update(live);
    model.update(live);
    measurements.polled(live, versions.prediction?.version ?? null);
  },
  takeClass(picked) {
    if (!walk.focused) return queue.correctPicked(picked.id);
    void walk.decide(picked.id);
    return true;
  },
  clicked(at) {
    if (notes.clicked(at)) return;
    if (!queue.click(at)) void walk.pick(findings.at(at, reach()));
    measurements.clicked(at);
  },
  dismiss() {
    walk.focus(null);
    queue.dismiss();
  },
  escaped() {
    measurements.escape();
    approval.escape();
    preview?.leaveRegionTool();
  },
  saved(edit, answer) {
    ownLabel.saved(edit, answer);
    preview?.followEdits();
  },
  waitingChanged: () => labels.show(),
});
queue.start();
