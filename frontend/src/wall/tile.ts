/** One picture of a wall, with what people and the model say it is. */
import { element } from "../shared/dom";
import type { Geometry } from "../viewer/types";
import { type Frame, outlinePicture } from "./outlinePicture";

export interface Face {
  picture: string;
  link: string;
  slideName: string;
  frame: Frame | null;
  geometry: Geometry | null;
  caption: string;
  /** Her answer or the consensus. Without text there is none. */
  tag: { text: string; style?: string; colour?: string };
  /** What the tile has no room for. */
  notes: string[];
}

export function swatch(colour = ""): HTMLElement {
  const dot = element("span", { className: "dot", hidden: !colour });
  dot.style.background = colour;
  return dot;
}

export function withScore(name: string, score: number | null): string {
  return score === null ? name : `${name} ${Math.round(100 * score)}%`;
}

export function fillTile(tile: HTMLElement, face: Face): void {
  if (!tile.firstChild) {
    const outline = face.frame && face.geometry ? [outlinePicture(face.frame, face.geometry)] : [];
    // An option of a list may hold no link. Screen readers get the page's button instead.
    const open = { className: "open", title: `See it on ${face.slideName}`, onclick: () => window.open(face.link) };
    tile.append(
      element("div", { className: "picture" }, element("img", { src: face.picture, alt: "" }), ...outline),
      element("small", { className: "guess" }),
      element("span", open),
      element("span"),
    );
  }
  const [, caption, , tag] = tile.children as unknown as HTMLElement[];
  if (!caption || !tag) return;
  caption.textContent = face.caption;
  tag.replaceChildren(swatch(face.tag.colour), face.tag.text);
  Object.assign(tag, { hidden: !face.tag.text, className: `tag ${face.tag.style ?? ""}` });
  tile.title = face.notes.join("\n");
  tile.ariaLabel = `${face.caption} ${face.tag.text}\n${tile.title}`; // voice control needs the visible words
}
