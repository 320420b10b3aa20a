/** One picture of the grid, with what people and the model say it is. */

import type { Frame } from "../apiTypes";
import { element } from "../dom";
import type { Geometry } from "../geometry";
import { outlinePicture } from "./outlinePicture";

export interface TileContent {
  picture: string;
  link: string;
  slideName: string;
  frame: Frame | null;
  geometry: Geometry | null;
  caption: string;
  /** Whether the caption is a warning. */
  warns?: boolean;
  /** The user's answer or the consensus. A tag without text is hidden. */
  tag: { text: string; style?: string; colour?: string };
  /** Details for the tooltip and the line under the grid. */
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

export function fillTile(tile: HTMLElement, content: TileContent): void {
  if (!tile.firstChild) {
    const outline = content.frame && content.geometry ? [outlinePicture(content.frame, content.geometry)] : [];
    // An option of a list may hold no link. Screen readers get the page's button instead.
    const open = {
      className: "open",
      title: `See it on ${content.slideName}`,
      onclick: () => window.open(content.link),
    };
    tile.append(
      element("div", { className: "picture" }, element("img", { src: content.picture, alt: "" }), ...outline),
      element("small", { className: "guess" }),
      element("span", open),
      element("span"),
    );
  }
  const [, caption, , tag] = tile.children as unknown as HTMLElement[];
  if (!caption || !tag) return;
  caption.textContent = content.caption;
  caption.classList.toggle("warn", Boolean(content.warns));
  tag.replaceChildren(swatch(content.tag.colour), content.tag.text);
  Object.assign(tag, { hidden: !content.tag.text, className: `tag ${content.tag.style ?? ""}` });
  tile.title = content.notes.join("\n");
  tile.ariaLabel = `${content.caption} ${content.tag.text}\n${tile.title}`; // voice control needs the visible words
}
