/** Uploaded annotations on their slides, before they are saved. */
import "../styles/preview.css";
import Feature, { type FeatureLike } from "ol/Feature";
import VectorImageLayer from "ol/layer/VectorImage";
import VectorSource from "ol/source/Vector";
import { api } from "../shared/api";
import { byId, counted, tell } from "../shared/dom";
import { toMap } from "../viewer/frame";
import { type Bindings, listenToKeys } from "../viewer/keys";
import { PAGING, panAndZoom, toggle } from "../viewer/navigation";
import { SlideMap } from "../viewer/slideMap";
import { styleFor } from "../viewer/styles";
import type { Geometry, SlideInfo } from "../viewer/types";
import { Meanings } from "./meanings";

interface View {
  index: number;
  shapes: number;
  shown: number;
}

interface Shape {
  key: string;
  geometry: Geometry;
}

const setup: { id: number; views: View[]; classes: { name: string; colour: string }[] } = JSON.parse(
  byId("setup").textContent ?? "",
);
const root = `/api/annotation-imports/${setup.id}/`;
const form = byId<HTMLFormElement>("confirm");
const picker = byId<HTMLSelectElement>("view");
let shown: { slideMap: SlideMap; layer: VectorImageLayer; shapes: Shape[]; closely: number } | undefined;
const meanings = new Meanings(form, setup.classes, () => shown?.layer.changed());

function style(feature: FeatureLike, scale: number) {
  const look = meanings.lookOf(feature.get("key"));
  return look ? styleFor(look, feature, scale) : undefined;
}

async function show(place: number): Promise<void> {
  const view = setup.views[place];
  if (!view) return;
  picker.selectedIndex = place;
  byId<HTMLButtonElement>("previous-slide").disabled = place === 0;
  byId<HTMLButtonElement>("next-slide").disabled = place === setup.views.length - 1;
  shown?.slideMap.dispose();
  shown = undefined;
  tell("banner", "Loading");
  const { slide, shapes } = await api<{ slide: SlideInfo; shapes: Shape[] }>("GET", `${root}views/${view.index}/`);
  if (picker.selectedIndex !== place || shown) return;
  const slideMap = new SlideMap(slide, `/api/slides/${slide.id}/tiles/`, byId("map"));
  const features = shapes.map(({ key, geometry }) => new Feature({ geometry: toMap(geometry), key }));
  const visible = byId<HTMLInputElement>("show-shapes").checked;
  const layer = new VectorImageLayer({ source: new VectorSource({ features }), style, visible });
  slideMap.map.addLayer(layer);
  slideMap.fit();
  shown = { slideMap, layer, shapes, closely: -1 };
  const sample = `This is a sample of ${counted(view.shown, "shape")}. All ${view.shapes.toLocaleString("en")} will be imported.`;
  tell("banner", view.shown < view.shapes ? sample : view.shapes ? "" : "The file puts no shapes on this slide.");
}

function lookClosely(): void {
  if (!shown) return;
  const shapes = shown.shapes.filter(({ key }) => meanings.lookOf(key));
  const next = shapes[++shown.closely % shapes.length];
  if (next) shown.slideMap.showClosely(next.geometry);
}

addEventListener("unhandledrejection", ({ reason }) => tell("banner", `The preview is missing. ${reason.message}`));
picker.onchange = () => void show(picker.selectedIndex);
byId("previous-slide").onclick = () => void show(picker.selectedIndex - 1);
byId("next-slide").onclick = () => void show(picker.selectedIndex + 1);
byId("next-shape").onclick = lookClosely;
byId("fit").onclick = () => shown?.slideMap.fit();

const bindings: Bindings = {
  A: toggle("show-shapes", (on) => shown?.layer.setVisible(on)),
  N: lookClosely,
  Home: () => shown?.slideMap.fit(),
  ...PAGING,
};
listenToKeys(
  (name) => {
    const action = bindings[name] ?? (shown && panAndZoom(shown.slideMap)[name]);
    action?.();
    return Boolean(action);
  },
  () => {},
);

form.onsubmit = async (event) => {
  event.preventDefault();
  const ticked = Object.fromEntries([...new FormData(form).keys()].map((name) => [name, true]));
  try {
    await api("POST", `${root}confirm/`, { meanings: meanings.chosen, ...ticked });
    location.reload();
  } catch (error) {
    tell("refusal", (error as Error).message);
  }
};

if (setup.views.length) void show(0);
else tell("banner", "You are to judge these slides blind, so they are not shown.");
