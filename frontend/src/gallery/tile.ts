/** One picture with what people and the model say it is. */
import { capitalised, element } from "../shared/dom";
import { outlinePicture } from "../shared/outlinePicture";
import type { Item } from "./items";

export interface Choice {
  name: string;
  key: string;
  colour: string;
}

export function titleOf(name: string): string {
  return { rejected: "Not an object", disputed: "Experts are split" }[name] ?? capitalised(name);
}

export function swatch(choice?: Choice): HTMLElement {
  const dot = element("span", { className: "dot", hidden: !choice?.colour });
  dot.style.background = choice?.colour ?? "";
  return dot;
}

export function fillTile(tile: HTMLElement, item: Item, mine: string, choices: Choice[]): void {
  if (!tile.firstChild) {
    const outline = item.frame && item.geometry ? [outlinePicture(item.frame, item.geometry)] : [];
    // An option of a list may hold no link. Screen readers get the page's button instead.
    const open = { className: "open", title: `See it on ${item.slide_name}`, onclick: () => window.open(item.link) };
    tile.append(
      element("div", { className: "picture" }, element("img", { src: item.picture, alt: "" }), ...outline),
      element("small", { className: "guess" }),
      element("span", open),
      element("span", { className: "tag" }),
    );
  }
  // Her own answer shows at once; the consensus follows when the server has it.
  const label = mine === item.mine || (item.others.length && !mine) ? item.label || mine : mine;
  const guess = item.guess && `${titleOf(item.guess)} ${Math.round(100 * (item.sureness ?? 0))}%`;
  const [, caption, , tag] = tile.children as unknown as HTMLElement[];
  if (!caption || !tag) return;
  caption.textContent = guess || item.slide_name;
  tag.replaceChildren(swatch(choices.find((each) => each.name === label)), titleOf(label));
  Object.assign(tag, { hidden: !label, className: `tag${label === "disputed" ? " disputed" : ""}` });
  const opinions = [mine && `You: ${titleOf(mine)}`, ...item.others, guess && `Model: ${guess}`, item.slide_name];
  tile.title = opinions.filter(Boolean).join("\n");
  tile.ariaLabel = `${caption.textContent} ${tag.textContent}\n${tile.title}`; // voice control needs the visible words
}
