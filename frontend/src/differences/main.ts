/** The map of where people differ, with each person's outlines and the consensus. */
import "../styles/assignments.css";
import type { BlindOutline, Patch } from "../shared/apiTypes";
import { byId, counted, element, showNotice } from "../shared/dom";
import type { Area } from "../shared/geometry";
import { type Bindings, listenToKeys } from "../shared/keys";
import { readSetup, type Setup } from "../shared/setup";
import { AssignedArea } from "../shared/slide/assignedArea";
import { isArea, sizeOf } from "../shared/slide/clipping";
import { FetchedLayer } from "../shared/slide/fetchedLayer";
import { flip } from "../shared/slide/frame";
import { PAGING, panAndZoom, toggle } from "../shared/slide/navigation";
import { SlideMap } from "../shared/slide/slideMap";
import type { Appearance } from "../shared/slide/styles";
import { ViewPanel } from "../shared/view/viewPanel";

interface DifferencesSetup extends Setup {
  assignedId: number;
  area: Area;
  marksObjects: boolean;
  people: { id: number; name: string }[];
}

const DIFFERENCE: Appearance = { colour: "#ff9500", width: 1.5, fill: 0.45 };
const TIE: Appearance = { colour: "#ffffff", width: 1.5, dash: [2, 5], fill: 0.3 };
const COLOURS = ["#00e5ff", "#ffeb00", "#7cff4f", "#ffffff", "#3d7bff"];
const CLICK_REACH_PX = 12;
const DASHES = [[], [9, 6], [2, 5], [12, 5, 2, 5]];

const setup = readSetup<DifferencesSetup>();
const { slide } = setup;
const root = `/api/assigned-slides/${setup.assignedId}/`;
const slideMap = new SlideMap(slide, `/api/slides/${slide.id}/tiles/`);
const viewPanel = new ViewPanel();
viewPanel.control(slideMap, slide.id);
const area = new AssignedArea(slideMap, slide, setup.area);
if (!location.hash) area.show();
const classOf = (id?: number | null) => setup.classes.find((shapeClass) => shapeClass.id === id);

// A map that is only half there would look like agreement.
addEventListener("unhandledrejection", ({ reason }) => {
  showNotice("banner", `The map is incomplete; reload the page. ${reason.message}`);
});

const rules = [...document.querySelectorAll<HTMLInputElement>("[name=consensus]")];
for (const rule of rules.filter(({ value }) => value)) {
  const consensus = new FetchedLayer<Patch>(`${root}patches/?map=${rule.value}`, ({ class_id }) => {
    const colour = classOf(class_id)?.colour;
    return colour ? { colour, width: 2, fill: 0.45 } : TIE;
  });
  slideMap.map.addLayer(consensus.layer);
  addEventListener("change", () => consensus.show(rule.checked));
}
// A class may have the colour of the differences, so a consensus and the differences are never shown together.
for (const rule of rules) {
  rule.onchange = () => {
    const showsConsensus = Boolean(rule.value);
    if (byId<HTMLInputElement>("show-differences").checked === showsConsensus) bindings.D?.();
  };
}

const people = setup.people.map(({ id, name }, index) => {
  const appearance = { colour: COLOURS[index % COLOURS.length] ?? "", width: 1.5, dash: DASHES[index % DASHES.length] };
  const outlines = new FetchedLayer<BlindOutline>(`${root}outlines/?user=${id}`, () => appearance);
  const box = element("input", { type: "checkbox", checked: true, onchange: () => outlines.show(box.checked) });
  const vote = element("b");
  const text = element("span", { className: "spacer" }, name, vote);
  const key = index < 9 ? [element("kbd", {}, String(index + 1))] : [];
  byId("people").append(element("label", { className: "choice" }, box, lineSample(appearance), text, ...key));
  outlines.show(true);
  return { outlines, box, vote };
});

// At low power the differences lie on top, so that no outline hides one; close up, they would hide the outlines.
const differences = new FetchedLayer<Patch>(`${root}patches/?map=differences`, () => DIFFERENCE);
slideMap.map.addLayer(differences.layer);
for (const { outlines } of people) slideMap.map.addLayer(outlines.layer);
const orderLayers = () => differences.layer.setZIndex(slideMap.scale > 4 * slideMap.closeScale ? 1 : 0);
slideMap.view.on("change:resolution", orderLayers);
orderLayers();
byId("difference-swatch").style.background = DIFFERENCE.colour;

function lineSample({ colour, dash = [] }: Appearance): HTMLCanvasElement {
  const canvas = element("canvas", { width: 34, height: 12, className: "line-sample" });
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  context.strokeStyle = colour;
  context.lineWidth = 2;
  context.setLineDash(dash);
  context.stroke(new Path2D("M3 6H31"));
  return canvas;
}

function showVotes(votes: (number | null | undefined)[], where: string): void {
  people.forEach(({ vote }, index) => {
    vote.textContent = `: ${classOf(votes[index])?.name ?? "nothing"}`;
  });
  byId("votes-hint").textContent = `What each said ${where}.`;
}

function classOfSmallest(outlines: BlindOutline[]): number | null | undefined {
  const size = ({ geometry }: BlindOutline) => (isArea(geometry) ? sizeOf(geometry) : 0);
  const [smallest] = outlines.toSorted((a, b) => size(a) - size(b));
  return smallest?.class_id;
}

slideMap.map.on("click", ({ coordinate }) => {
  const point = flip(coordinate);
  const reach = CLICK_REACH_PX * slideMap.scale;
  const [disputedObject] = setup.marksObjects ? differences.at(point, 0) : [];
  const votes = disputedObject?.votes ?? people.map(({ outlines }) => classOfSmallest(outlines.at(point, reach)));
  showVotes(votes, "where you clicked");
});

let current: number | undefined;

async function step(by: 1 | -1): Promise<void> {
  const places = await differences.load();
  if (!places.length) return;
  current ??= by > 0 ? -1 : 0;
  current = (current + by + places.length) % places.length;
  const place = places[current] as Patch;
  const size = (place.area_px2 * (slide.mpp ?? 1) ** 2).toLocaleString("en", { maximumSignificantDigits: 3 });
  const position = `${current + 1} of ${places.length}`;
  const unit = slide.mpp ? "µm²" : "px²";
  byId("place").textContent = setup.marksObjects ? `Object ${position}` : `Place ${position}: ${size} ${unit}`;
  showVotes(place.votes, setup.marksObjects ? "of this object" : "on the largest part of this place");
  slideMap.showClosely(place.geometry);
}

function chooseNextRule(): void {
  const chosen = rules.findIndex((rule) => rule.checked);
  rules[(chosen + 1) % rules.length]?.click();
}

const bindings: Bindings = {
  D: toggle("show-differences", (on) => differences.show(on)),
  C: chooseNextRule,
  N: () => void step(1),
  "Shift+N": () => void step(-1),
  Home: () => area.show(),
  ...Object.fromEntries(people.map(({ box }, index) => [String(index + 1), () => box.click()])),
  ...viewPanel.keys,
  ...PAGING,
  ...panAndZoom(slideMap),
};
listenToKeys(
  (name) => {
    bindings[name]?.();
    return name in bindings;
  },
  () => {},
);
for (const [id, key] of Object.entries({ "next-place": "N", "previous-place": "Shift+N", fit: "Home" })) {
  byId(id).onclick = () => bindings[key]?.();
}
// A radio button that kept the focus after a click would take the keys.
for (const rule of rules) rule.labels?.[0]?.addEventListener("pointerup", () => setTimeout(() => rule.blur()));
byId("in-viewer").onclick = () => {
  byId<HTMLAnchorElement>("in-viewer").hash = location.hash;
};

const { length } = await differences.load();
const extent = setup.marksObjects ? `${counted(length, "object")}.` : `${counted(length, "place")}, largest first.`;
byId("place").textContent = length ? extent : "Nowhere: all agree.";
