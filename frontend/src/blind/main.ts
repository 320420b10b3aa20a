/** The viewer for blind outlining. It knows only the person's own layer. */
import { api } from "../shared/api";
import type { BlindLayer } from "../shared/apiTypes";
import { byId, counted } from "../shared/dom";
import { Drawing } from "../shared/drawing/drawing";
import { advise, toast } from "../shared/drawing/messages";
import type { Area } from "../shared/geometry";
import { readSetup, type Setup } from "../shared/setup";
import { AssignedArea } from "../shared/slide/assignedArea";

const setup = readSetup<Setup & { layerId: number; area: Area }>();
// Blind outlines need no approval, even if she has been made a trainee since she was assigned.
setup.user.trainee = false;
const root = `/api/layers/${setup.layerId}/`;
const drawing = new Drawing(setup, root, `${root}shapes/`, { keepsDistances: false });
const { outbox, slideMap, shapes } = drawing;
const area = new AssignedArea(slideMap, setup.slide, setup.area);
slideMap.map.addLayer(drawing.shapeLayer.layer);

const { regions } = area;
const visited = new Set<number>();
let current = 0;
let closingAnnounced = false;

function showRegion(index: number): void {
  current = (index + regions.length) % regions.length;
  visited.add(current);
  area.show(current);
}

slideMap.map.on("moveend", () => {
  const inView = regions.flatMap((region, index) => (area.isInView(region) ? [index] : []));
  for (const index of inView) visited.add(index);
  if (!inView.includes(current)) current = inView[0] ?? current;
  byId("region").textContent = `Region ${current + 1} of ${regions.length}`;
});
byId("next-region").hidden = regions.length < 2;
byId("next-region").onclick = () => showRegion(current + 1);
if (!location.hash) showRegion(0);

function showState({ finished, stage }: BlindLayer): void {
  byId("finish").hidden = finished || stage === "closed";
  byId("reopen").hidden = !finished || stage === "closed";
  if (stage === "open" || closingAnnounced) return;
  closingAnnounced = true;
  advise("An admin has closed this assignment. Further edits cannot be saved.");
}

async function setFinished(finished: boolean): Promise<void> {
  await drawing.saveAll();
  if (finished && (drawing.outliner.isWaiting || outbox.edits.some((edit) => shapes.idOf(edit.url)))) {
    toast("Some of your outlines are not saved yet. Finish once the top of the page says Saved.");
    return;
  }
  try {
    const layer = await api<BlindLayer>("PUT", root, { finished });
    showState(layer);
    if (finished) location.assign(byId("finish").dataset.then ?? "");
  } catch (error) {
    toast((error as Error).message);
  }
}

/** Warns of regions that were never opened, because they would count as regions with nothing in them. */
function finish(): void {
  drawing.toolbox.tool?.end(true);
  const drawnOn = (index: number) => drawing.shapeLayer.near(area.box(index)).length > 0;
  const missed = [...regions.keys()].filter((index) => !visited.has(index) && !drawnOn(index));
  if (regions.length === 1 || !missed.length) {
    void setFinished(true);
    return;
  }
  advise(`You have not opened ${counted(missed.length, "assigned region")} on this slide.`, {
    "Show it": () => showRegion(missed[0] ?? 0),
    "Finish anyway": () => void setFinished(true),
  });
}
byId("finish").onclick = finish;
byId("reopen").onclick = () => void setFinished(false);

/** The keys of the tools that this page lacks say why. */
function withoutTool(tool: string): () => void {
  return () =>
    toast(
      `Blind outlining compares outlines only, so it has no ${tool}. Use Polygon (P), Brush (B), Wand (W) or Click (J).`,
    );
}

await drawing.start({
  keys: {
    ...(setup.marksObjects ? {} : { R: withoutTool("rectangle"), O: withoutTool("point") }),
    K: withoutTool("measuring region"),
    V: () => toast("That tool is not needed here. Finishing the slide (Shift+V) says that all is outlined."),
    N: () => showRegion(current + 1),
    "Shift+N": () => showRegion(current - 1),
    "Shift+V": finish,
    Home: () => area.show(),
  },
  async fetchChanges() {
    const layer = await api<BlindLayer>("GET", root);
    await shapes.catchUp(layer.edits);
    showState(layer);
  },
});
