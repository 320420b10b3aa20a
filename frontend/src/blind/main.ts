/** The viewer for blind outlining. It knows only the person's own layer. */
import { api } from "../shared/api";
import { byId, counted } from "../shared/dom";
import { Drawing } from "../viewer/drawing";
import { advise, toast } from "../viewer/messages";
import type { Area, Setup } from "../viewer/types";
import { AssignedArea } from "./assignedArea";

interface Layer {
  edits: number;
  finished: boolean;
  stage: "open" | "closed";
}

const setup: Setup & { layerId: number; area: Area } = JSON.parse(byId("setup").textContent ?? "");
const root = `/api/layers/${setup.layerId}/`;
const drawing = new Drawing(setup, root, `${root}shapes/`);
const { outbox, slideMap, shapes } = drawing;
const area = new AssignedArea(slideMap, setup.slide, setup.area);
slideMap.map.addLayer(drawing.shapeLayer.layer);

const { regions } = area;
const visited = new Set<number>();
let current = 0;
let toldOfClosing = false;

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

function show({ finished, stage }: Layer): void {
  byId("finish").hidden = finished || stage === "closed";
  byId("reopen").hidden = !finished || stage === "closed";
  if (stage === "open" || toldOfClosing) return;
  toldOfClosing = true;
  advise("An admin has closed this assignment. Further edits cannot be saved.");
}

async function declare(finished: boolean): Promise<void> {
  await outbox.flush();
  if (finished && outbox.edits.some((edit) => shapes.idOf(edit.url))) {
    return toast("Some of your outlines are not saved yet. Finish once the top of the page says Saved.");
  }
  try {
    show(await api<Layer>("PUT", root, { finished }));
    if (finished) location.assign(byId("finish").dataset.then ?? "");
  } catch (error) {
    toast((error as Error).message);
  }
}

/** A region that she has overlooked would count as one in which she found nothing. */
function finish(): void {
  drawing.toolbox.tool?.end(true);
  const drawnOn = (index: number) => drawing.shapeLayer.near(area.box(index)).length > 0;
  const missed = [...regions.keys()].filter((index) => !visited.has(index) && !drawnOn(index));
  if (regions.length === 1 || !missed.length) return void declare(true);
  advise(`You have not opened ${counted(missed.length, "assigned region")} on this slide.`, {
    "Show it": () => showRegion(missed[0] ?? 0),
    "Finish anyway": () => void declare(true),
  });
}
byId("finish").onclick = finish;
byId("reopen").onclick = () => void declare(false);

await drawing.start({
  keys: {
    N: () => showRegion(current + 1),
    "Shift+N": () => showRegion(current - 1),
    "Shift+V": finish,
    Home: () => area.show(),
  },
  async look() {
    const layer = await api<Layer>("GET", root);
    await shapes.catchUp(layer.edits);
    show(layer);
  },
});
