/** Notes the views that she rests on, and shows her trace on the overview and, if she wants, on the slide. */
import { asArray } from "ol/color";
import Feature, { type FeatureLike } from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { Fill, Stroke, Style } from "ol/style";
import { api } from "../../shared/api";
import type { SeenArea } from "../../shared/apiTypes";
import { byId, element } from "../../shared/dom";
import { advise } from "../../shared/drawing/messages";
import type { SlideInfo } from "../../shared/geometry";
import { rectangle } from "../../shared/slide/clipping";
import { toMap } from "../../shared/slide/frame";
import { CLOSE_MAGNIFICATION, type SlideMap } from "../../shared/slide/slideMap";
import { POWERS, type Power, Trace } from "./trace";

/** How long a view must have stood, with all its tiles, to count as looked at. */
const DWELL_MS = 700;
/** Darker is closer, which needs no colour vision. Green stands out on H&E and PAS. */
const COLOURS: Record<Power, string> = { 4: "#e6e84a", 10: "#7ad151", 20: "#1f9e6e", 40: "#0b4f4a" };
const ON_OVERVIEW = 0.35;
const ON_SLIDE = 0.25;
const EDGE = 0.55;

export class TracePanel {
  private readonly trace: Trace;
  private readonly source = new VectorSource({ useSpatialIndex: false });
  private dwelling: ReturnType<typeof setTimeout> | undefined;

  constructor(
    slide: SlideInfo,
    private readonly slideMap: SlideMap,
  ) {
    const url = `/api/slides/${slide.id}/trace/`;
    const server = {
      load: async () => (await api<{ seen: SeenArea[] }>("GET", url)).seen,
      add: (seen: SeenArea) => api("POST", url, seen),
      clear: () => api("DELETE", url),
    };
    this.trace = new Trace(server, rectangle([0, 0], [slide.width, slide.height]));
    this.trace.onChange = () => this.show();
    const { source } = this;
    const onSlide = new VectorLayer({ source, style: (part) => styleOf(part, ON_SLIDE), visible: false });
    slideMap.map.addLayer(onSlide);
    slideMap.overview.addLayer(new VectorLayer({ source, style: (part) => styleOf(part, ON_OVERVIEW) }));
    const showOnSlide = byId<HTMLInputElement>("show-trace");
    showOnSlide.onchange = () => onSlide.setVisible(showOnSlide.checked);
    byId("clear-trace").onclick = () => this.clear();
    byId("trace-key").append(...POWERS.toReversed().map((power) => keyOf(power, slide.mpp)));
    this.watch();
    this.trace.load().catch(() => {}); // the next view asks again
  }

  private watch(): void {
    const { map, view } = this.slideMap;
    let isNoted = false;
    const restart = () => {
      clearTimeout(this.dwelling);
      isNoted = false;
    };
    view.on("propertychange", restart);
    map.on("change:size", restart);
    document.addEventListener("visibilitychange", () => {
      restart();
      map.render();
    });
    map.on("rendercomplete", () => {
      if (isNoted) return;
      isNoted = true;
      this.dwelling = setTimeout(() => this.note(), DWELL_MS);
    });
  }

  /** A view that cannot be stored is left out. Without the server, its tiles will have been missing too. */
  private note(): void {
    const { visibleArea, closeScale, scale, isBlank } = this.slideMap;
    if (document.hidden || isBlank) return;
    this.trace.add(visibleArea, (CLOSE_MAGNIFICATION * closeScale) / scale).catch(() => {});
  }

  private clear(): void {
    const forget = () => this.trace.clear().catch((error: Error) => advise(error.message));
    advise("Forget where you have looked on this slide? That cannot be undone.", { "Forget it": forget });
  }

  private show(): void {
    const { parts } = this.trace;
    this.source.clear();
    this.source.addFeatures(parts.map(({ power, area }) => new Feature({ geometry: toMap(area), power })));
    byId<HTMLButtonElement>("clear-trace").disabled = !parts.length;
  }
}

/** The thin edge keeps a single view at 40x visible on the overview of a large slide. */
function styleOf(part: FeatureLike, opacity: number): Style {
  const [red = 0, green = 0, blue = 0] = asArray(COLOURS[part.get("power") as Power]);
  return new Style({
    fill: new Fill({ color: [red, green, blue, opacity] }),
    stroke: new Stroke({ color: [red, green, blue, EDGE], width: 0.75 }),
  });
}

/** Without a pixel size, the magnification is given in percent, as in the readout. */
function keyOf(power: Power, mpp: number | null): HTMLElement {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = COLOURS[power];
  return element("span", {}, swatch, mpp ? `${power}×` : `${(100 * power) / CLOSE_MAGNIFICATION}%`);
}
