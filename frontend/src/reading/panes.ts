/** One case on the screen, or loaded behind it: a viewer or a locked picture, with the frame and any findings. */
import Feature from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { api } from "../shared/api";
import type { ShownCase } from "../shared/apiTypes";
import { byId, element } from "../shared/dom";
import type { Geometry, Plane, Rect, SlideLayout } from "../shared/geometry";
import { Focus } from "../shared/slide/focus";
import { linesOf, toMap } from "../shared/slide/frame";
import { AS_SCANNED } from "../shared/slide/orientation";
import { SlideMap } from "../shared/slide/slideMap";
import { onPlane } from "../shared/slide/slideTiles";
import { MODEL_COLOUR, styleFor } from "../shared/slide/styles";

const FRAME_COLOUR = "#ffeb00";
const SVG = "http://www.w3.org/2000/svg";

export interface Pane {
  shown: ShownCase;
  root: HTMLElement;
  viewer?: SlideMap;
  focus: Focus;
  /** Whether a part of the picture has failed to load. Calling this also requests that part again. */
  hasGaps(): boolean;
  showFindings(on: boolean): void;
  reset(): void;
  remove(): void;
}

/** Resolves once the first view is there to be seen. */
export async function loadPane(url: string): Promise<Pane> {
  const shown = await api<ShownCase>("GET", url);
  const root = element("div", { className: "pane" });
  byId("map").append(root);
  try {
    return await (shown.layout ? viewerPane(root, shown, shown.layout, url) : lockedPane(root, shown, url));
  } catch (error) {
    root.remove();
    throw error;
  }
}

/** Draws only the frame's corners, so that nothing of the object is covered. */
function corners([x, y, width, height]: Rect): Geometry[] {
  const arm = Math.min(width, height) / 4;
  return [0, 1].flatMap((right) =>
    [0, 1].map((low): Geometry => {
      const cornerX = x + right * width;
      const cornerY = y + low * height;
      const coordinates = [
        [cornerX + (right ? -arm : arm), cornerY],
        [cornerX, cornerY],
        [cornerX, cornerY + (low ? -arm : arm)],
      ];
      return { type: "LineString", coordinates };
    }),
  );
}

async function viewerPane(root: HTMLElement, shown: ShownCase, layout: SlideLayout, url: string): Promise<Pane> {
  const viewer = new SlideMap(layout, `${url}tiles/`, root);
  const { map, view } = viewer;
  viewer.fit(shown.view);
  view.on("change:resolution", () => {
    if (root.classList.contains("front")) viewer.showMagnification();
  });
  const outlines = (geometries: Geometry[], colour: string, width: number) => {
    const features = geometries.map((geometry) => new Feature(toMap(geometry)));
    const layer = new VectorLayer({
      source: new VectorSource({ features }),
      style: (feature, scale) => styleFor({ colour, width }, feature, scale),
    });
    map.addLayer(layer);
    return layer;
  };
  const findings = outlines(shown.model?.findings ?? [], MODEL_COLOUR, 1.5);
  outlines(shown.frame ? corners(shown.frame) : [], FRAME_COLOUR, 2);
  await new Promise((resolve) => map.once("rendercomplete", resolve));
  const remove = () => {
    viewer.dispose();
    root.remove();
  };
  if (viewer.isBlank) {
    remove();
    throw new Error("No part of the slide has loaded"); // an empty viewer must not be taken for a negative slide
  }
  root.ariaBusy = "false";
  return {
    shown,
    root,
    viewer,
    focus: viewer.focus,
    reset() {
      viewer.orient(AS_SCANNED);
      viewer.fit(shown.view);
    },
    showFindings: (on) => findings.setVisible(on),
    hasGaps: () => viewer.retryTiles(),
    remove,
  };
}

async function lockedPane(root: HTMLElement, shown: ShownCase, url: string): Promise<Pane> {
  const load = async (plane: Plane) => {
    const image = element("img", { src: onPlane(`${url}picture/`, plane), alt: "The case", draggable: false });
    await image.decode();
    return image;
  };
  let picture = await load(null);
  const marks = document.createElementNS(SVG, "svg");
  marks.setAttribute("viewBox", shown.view.join(" "));
  const outlines = (geometries: Geometry[], colour: string) => {
    const path = marks.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("d", geometries.map(pathOf).join(""));
    path.setAttribute("stroke", colour);
    return path;
  };
  const findings = outlines(shown.model?.findings ?? [], MODEL_COLOUR);
  outlines(shown.frame ? corners(shown.frame) : [], FRAME_COLOUR);
  root.append(picture, marks);
  const focus = new Focus(shown, root);
  let missed = false;
  // The picture before stays until the next is ready to be drawn.
  const refocus = async () => {
    const { plane } = focus;
    const image = await load(plane).catch(() => null);
    if (plane !== focus.plane) return;
    missed = !image;
    if (image) picture.replaceWith(image);
    picture = image ?? picture;
    for (const near of focus.near) load(near).catch(() => {});
  };
  focus.onChange(refocus);
  return {
    shown,
    root,
    focus,
    reset() {},
    showFindings: (on) => findings.setAttribute("display", on ? "inline" : "none"),
    hasGaps() {
      if (missed) void refocus();
      return missed;
    },
    remove: () => root.remove(),
  };
}

function pathOf(geometry: Geometry): string {
  if (geometry.type === "Point") return `M${geometry.coordinates}m-6,0a6,6 0 1 0 12,0a6,6 0 1 0-12,0`;
  return linesOf(geometry)
    .map((line) => `M${line.join("L")}`)
    .join("");
}
