/** The map of where people differ, with each one's outlines and the consensus. */
import "../styles/assignments.css";
import { AssignedArea } from "../blind/assignedArea";
import { byId, counted, element, tell } from "../shared/dom";
import { sizeOf } from "../viewer/clipping";
import { flip } from "../viewer/frame";
import { type Bindings, listenToKeys } from "../viewer/keys";
import { PAGING, panAndZoom, toggle } from "../viewer/navigation";
import { SlideMap } from "../viewer/slideMap";
import type { Look } from "../viewer/styles";
import type { Area, Setup } from "../viewer/types";
import { FetchedLayer } from "./fetchedLayer";

interface Outline {
  geometry: Area;
  class_id: number | null;
}

interface Patch extends Outline {
  area_px2: number;
  votes: number[];
}

const DIFFERENCE: Look = { colour: "#ff9500", width: 1.5, fill: 0.45 };
const TIE: Look = { colour: "#ffffff", width: 1.5, dash: [2, 5], fill: 0.3 };
const COLOURS = ["#00e5ff", "#ffeb00", "#7cff4f", "#ffffff", "#3d7bff"];
const DASHES = [[], [9, 6], [2, 5], [12, 5, 2, 5]];

const setup: Setup & { assignedId: number; area: Area; people: { id: number; name: string }[] } = JSON.parse(
  byId("setup").textContent ?? "",
);
const { slide } = setup;
const root = `/api/assigned-slides/${setup.assignedId}/`;
const slideMap = new SlideMap(slide, `/api/slides/${slide.id}/tiles/`);
const area = new AssignedArea(slideMap, slide, setup.area);
if (!location.hash) area.show();
const classOf = (id?: number | null) => setup.classes.find((each) => each.id === id);

// A map that is only half there would look like agreement.
addEventListener("unhandledrejection", ({ reason }) => {
  tell("banner", `The map is incomplete; reload the page. ${reason.message}`);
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
// A class may have the colour of the differences, so the two take turns.
for (const rule of rules) {
  rule.onchange = () => byId<HTMLInputElement>("show-differences").checked === Boolean(rule.value) && bindings.D?.();
}

const people = setup.people.map(({ id, name }, index) => {
  const look = { colour: COLOURS[index % COLOURS.length] ?? "", width: 1.5, dash: DASHES[index % DASHES.length] };
  const outlines = new FetchedLayer<Outline>(`${root}outlines/?user=${id}`, () => look);
  const box = element("input", { type: "checkbox", checked: true, onchange: () => outlines.show(box.checked) });
  const vote = element("b");
  const text = element("span", { className: "spacer" }, name, vote);
  const key = index < 9 ? [element("kbd", {}, String(index + 1))] : [];
  byId("people").append(element("label", { className: "choice" }, box, lineSample(look), text, ...key));
  outlines.show(true);
  return { outlines, box, vote };
});

// At low power the differences lie on top, so that no outline hides one; close up, they would hide the outlines.
const differences = new FetchedLayer<Patch>(`${root}patches/?map=differences`, () => DIFFERENCE);
for (const { layer } of [differences, ...people.map(({ outlines }) => outlines)]) slideMap.map.addLayer(layer);
const stack = () => differences.layer.setZIndex(slideMap.scale > 4 * slideMap.closeScale ? 1 : 0);
slideMap.view.on("change:resolution", stack);
stack();
byId("difference-swatch").style.background = DIFFERENCE.colour;

function lineSample({ colour, dash = [] }: Look): HTMLCanvasElement {
  const canvas = element("canvas", { width: 34, height: 12, className: "line-sample" });
  const pen = Object.assign(canvas.getContext("2d") as CanvasRenderingContext2D, { strokeStyle: colour, lineWidth: 2 });
  pen.setLineDash(dash);
  pen.stroke(new Path2D("M3 6H31"));
  return canvas;
}

function showVotes(votes: (number | null | undefined)[], where: string): void {
  people.forEach(({ vote }, index) => {
    vote.textContent = `: ${classOf(votes[index])?.name ?? "nothing"}`;
  });
  byId("votes-hint").textContent = `What each said ${where}.`;
}

slideMap.map.on("click", ({ coordinate }) => {
  const smallest = (here: Outline[]) => here.sort((a, b) => sizeOf(a.geometry) - sizeOf(b.geometry))[0]?.class_id;
  const votes = people.map(({ outlines }) => smallest(outlines.at(flip(coordinate))));
  showVotes(votes, "where you clicked");
});

let current: number | undefined;

async function step(by: 1 | -1): Promise<void> {
  const places = await differences.load();
  if (!places.length) return;
  current = ((current ?? (by > 0 ? -1 : 0)) + by + places.length) % places.length;
  const place = places[current] as Patch;
  const size = (place.area_px2 * (slide.mpp ?? 1) ** 2).toLocaleString("en", { maximumSignificantDigits: 3 });
  byId("place").textContent = `Place ${current + 1} of ${places.length}: ${size} ${slide.mpp ? "µm²" : "px²"}`;
  showVotes(place.votes, "on the largest part of this place");
  slideMap.showClosely(place.geometry);
}

const bindings: Bindings = {
  D: toggle("show-differences", (on) => differences.show(on)),
  C: () => rules[(rules.findIndex(({ checked }) => checked) + 1) % rules.length]?.click(),
  N: () => void step(1),
  "Shift+N": () => void step(-1),
  Home: () => area.show(),
  ...Object.fromEntries(people.map(({ box }, index) => [String(index + 1), () => box.click()])),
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
byId("place").textContent = length ? `${counted(length, "place")}, largest first.` : "Nowhere: all agree.";
