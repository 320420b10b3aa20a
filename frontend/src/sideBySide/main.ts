/** Two slides side by side, which move together once a point is matched. */
import "../styles/sideBySide.css";
import { api } from "../shared/api";
import type { ShapeClass } from "../shared/apiTypes";
import { byId, showNotice } from "../shared/dom";
import { Classes } from "../shared/drawing/classes";
import type { XY } from "../shared/geometry";
import { type Bindings, listenToKeys } from "../shared/keys";
import { readSetup } from "../shared/setup";
import { keepInAddress } from "../shared/slide/address";
import { flip } from "../shared/slide/frame";
import { panAndZoom, toggle } from "../shared/slide/navigation";
import { mirrored } from "../shared/slide/orientation";
import { Coupling } from "./coupling";
import { Alignment, asTheyLie, type Match, type PixelSizes, withPair } from "./match";
import { Pane, type PaneSlide } from "./pane";
import { describeMatch, MATCH_BUTTON, whilePicking } from "./wording";

const setup = readSetup<{ slides: [PaneSlide, PaneSlide]; match: Match; classes: ShapeClass[] }>();
const classes = new Classes(setup.classes, localStorage);
const left = new Pane(byId("left"), setup.slides[0], classes);
const right = new Pane(byId("right"), setup.slides[1], classes);
const pixelSizes: PixelSizes = [left.slide.mpp, right.slide.mpp];
const coupling = new Coupling(left, right);
const linkedBox = byId<HTMLInputElement>("linked");
const mirroredBox = byId<HTMLInputElement>("mirrored");
const shapesBox = byId<HTMLInputElement>("show-shapes");

let match = setup.match;
let linked = match.points.length > 0;
/** The spots that she has clicked so far, while she matches a point. */
let picked: Map<Pane, XY> | null = null;
/** The keys move this one. */
let active = left;
let saving = Promise.resolve();

function update(): void {
  const count = match.points.length;
  if (linked && !picked) coupling.link(new Alignment(match, pixelSizes), left);
  else coupling.unlink();
  [left, right].forEach((pane, side) => {
    const spots = [...match.points.map((pair) => pair[side]), picked?.get(pane)];
    pane.showMarks(picked || shapesBox.checked ? spots.filter((spot) => spot !== undefined) : []);
    pane.showShapes(shapesBox.checked);
  });
  byId("match-state").textContent = picked ? whilePicking(picked.size) : describeMatch(match, pixelSizes, linked);
  byId("match-text").textContent = MATCH_BUTTON[count] ?? "";
  byId("match").classList.toggle("primary", !count);
  byId("match").hidden = picked !== null;
  byId("forget-match").hidden = picked !== null || !count;
  byId("use-centres").hidden = !picked;
  byId("stop-matching").hidden = !picked;
  byId("map").classList.toggle("picking", picked !== null);
  linkedBox.checked = linked;
  linkedBox.disabled = !count;
  mirroredBox.checked = match.mirrored;
}

/** Requests go in their order, so that the last one is what stays. */
function store(changed: Match): void {
  match = changed;
  update();
  saving = saving
    .then(() => api("PUT", `/api/slides/${left.slide.id}/matches/${right.slide.id}/`, changed))
    .then(
      () => showNotice("banner"),
      (error) => showNotice("banner", `The match works here, but was not saved for next time. ${error.message}`),
    );
}

function howTheyLie(): Omit<Match, "points"> {
  return asTheyLie(left.slideMap.orientation, right.slideMap.orientation);
}

function pick(pane: Pane, spot: XY): void {
  if (!picked || !pane.contains(spot)) return;
  picked.set(pane, spot);
  const onLeft = picked.get(left);
  const onRight = picked.get(right);
  if (!onLeft || !onRight) {
    update();
    return;
  }
  picked = null;
  linked = true;
  store({ points: withPair(match.points, [onLeft, onRight]), ...howTheyLie() });
}

function setPicking(on: boolean): void {
  picked = on ? new Map() : null;
  update();
}

function pickCentres(): void {
  for (const pane of [left, right]) {
    if (!picked?.has(pane)) pick(pane, pane.slideMap.centre);
  }
}

function activate(pane: Pane): void {
  active = pane;
  for (const half of [left, right]) half.root.classList.toggle("active", half === pane);
}

mirroredBox.onchange = () => {
  coupling.unlink();
  right.slideMap.orient(mirrored(right.slideMap.orientation));
  store({ ...match, ...howTheyLie() });
};
byId("forget-match").onclick = () => {
  linked = false;
  store({ points: [], ...howTheyLie() });
};

for (const pane of [left, right]) {
  pane.slideMap.map.on("click", ({ coordinate }) => pick(pane, flip(coordinate)));
  pane.root.addEventListener("pointerenter", () => activate(pane));
  pane.root.addEventListener("focusin", () => activate(pane));
  const menu = pane.part<HTMLSelectElement>("select");
  // The address has the view of the left slide, which is worth keeping only while that slide stays.
  menu.onchange = () => void saving.then(() => location.assign(menu.value + (pane === right ? location.hash : "")));
  pane
    .loadShapes()
    .catch((error) => showNotice("banner", `The shapes are incomplete; reload the page. ${error.message}`));
}

const bindings: Bindings = {
  A: toggle("show-shapes", update),
  L: toggle("linked", (on) => {
    linked = on;
    update();
  }),
  M: () => setPicking(true),
  Enter: pickCentres,
  Escape: () => setPicking(false),
  X: () => activate(active === left ? right : left),
  R: () => active.turn(90),
  "Shift+R": () => active.turn(-90),
  ">": () => active.turn(90),
  "<": () => active.turn(-90),
  Home: () => active.slideMap.fit(),
};
listenToKeys(
  (name) => {
    const action = bindings[name] ?? panAndZoom(active.slideMap)[name];
    action?.();
    return action !== undefined;
  },
  () => {},
);
for (const [id, key] of Object.entries({ match: "M", "use-centres": "Enter", "stop-matching": "Escape" })) {
  byId(id).onclick = () => bindings[key]?.();
}

keepInAddress(left.slideMap);
right.slideMap.orient(new Alignment(match, pixelSizes).orientation(left.slideMap.orientation));
right.slideMap.fit();
activate(left);
update();
