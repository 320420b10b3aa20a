/** Uploaded annotations on their slides, before they are saved. */
import "../styles/preview.css";
import Feature, { type FeatureLike } from "ol/Feature";
import VectorImageLayer from "ol/layer/VectorImage";
import VectorSource from "ol/source/Vector";
import { api } from "../shared/api";
import type { ImportPreview, PreviewShape } from "../shared/apiTypes";
import { byId, counted, showNotice } from "../shared/dom";
import { type Bindings, listenToKeys } from "../shared/keys";
import { readSetup } from "../shared/setup";
import { toMap } from "../shared/slide/frame";
import { PAGING, panAndZoom, toggle } from "../shared/slide/navigation";
import { SlideMap } from "../shared/slide/slideMap";
import { styleFor } from "../shared/slide/styles";
import { Meanings } from "./classMappingForm";

interface View {
  index: number;
  shapes: number;
  shown: number;
}

interface PreviewSetup {
  id: number;
  views: View[];
  classes: { name: string; colour: string }[];
}

const setup = readSetup<PreviewSetup>();
const root = `/api/annotation-imports/${setup.id}/`;
const form = byId<HTMLFormElement>("confirm");
const picker = byId<HTMLSelectElement>("view");
let shown: { slideMap: SlideMap; layer: VectorImageLayer; shapes: PreviewShape[]; shapeIndex: number } | undefined;
const meanings = new Meanings(form, setup.classes, () => shown?.layer.changed());

function style(feature: FeatureLike, scale: number) {
  const appearance = meanings.appearanceOf(feature.get("key"));
  return appearance ? styleFor(appearance, feature, scale) : undefined;
}

async function show(position: number): Promise<void> {
  const view = setup.views[position];
  if (!view) return;
  picker.selectedIndex = position;
  byId<HTMLButtonElement>("previous-slide").disabled = position === 0;
  byId<HTMLButtonElement>("next-slide").disabled = position === setup.views.length - 1;
  shown?.slideMap.dispose();
  shown = undefined;
  showNotice("banner", "Loading");
  const { slide, shapes } = await api<ImportPreview>("GET", `${root}views/${view.index}/`);
  if (picker.selectedIndex !== position || shown) return;
  const slideMap = new SlideMap(slide, `/api/slides/${slide.id}/tiles/`, byId("map"));
  const features = shapes.map(({ key, geometry }) => new Feature({ geometry: toMap(geometry), key }));
  const visible = byId<HTMLInputElement>("show-shapes").checked;
  const layer = new VectorImageLayer({ source: new VectorSource({ features }), style, visible });
  slideMap.map.addLayer(layer);
  slideMap.fit();
  shown = { slideMap, layer, shapes, shapeIndex: -1 };
  showNotice("banner", noteOn(view));
}

function noteOn(view: View): string {
  if (view.shown < view.shapes) {
    return `This is a sample of ${counted(view.shown, "shape")}. All ${view.shapes.toLocaleString("en")} will be imported.`;
  }
  return view.shapes ? "" : "The file puts no shapes on this slide.";
}

function showNextShape(): void {
  if (!shown) return;
  const shapes = shown.shapes.filter(({ key }) => meanings.appearanceOf(key));
  shown.shapeIndex++;
  const next = shapes[shown.shapeIndex % shapes.length];
  if (next) shown.slideMap.showClosely(next.geometry);
}

addEventListener("unhandledrejection", ({ reason }) =>
  showNotice("banner", `The preview is missing. ${reason.message}`),
);
picker.onchange = () => void show(picker.selectedIndex);
byId("previous-slide").onclick = () => void show(picker.selectedIndex - 1);
byId("next-slide").onclick = () => void show(picker.selectedIndex + 1);
byId("next-shape").onclick = showNextShape;
byId("fit").onclick = () => shown?.slideMap.fit();

const bindings: Bindings = {
  A: toggle("show-shapes", (on) => shown?.layer.setVisible(on)),
  N: showNextShape,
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
  const ticked = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value !== ""]));
  try {
    await api("POST", `${root}confirm/`, { meanings: meanings.chosen, ...ticked });
    location.reload();
  } catch (error) {
    showNotice("refusal", (error as Error).message);
  }
};

if (setup.views.length) void show(0);
else showNotice("banner", "You are to judge these slides blind, so they are not shown.");
