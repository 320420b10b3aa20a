/** The caption, tag and notes of a gallery item's tile. */

import type { GalleryItem } from "../shared/apiTypes";
import { capitalised } from "../shared/dom";
import { type TileContent, withScore } from "../shared/grid/tile";

export interface Choice {
  name: string;
  key: string;
  colour: string;
}

export function titleOf(name: string): string {
  return { rejected: "Not an object", disputed: "Experts are split" }[name] ?? capitalised(name);
}

/** A new answer of the user's shows at once. The consensus replaces it when the server has stored the answer. */
function shownLabel(item: GalleryItem, mine: string): string {
  const isStored = mine === item.mine;
  const onlyOthersRemain = !mine && item.others.length > 0;
  if (isStored || onlyOthersRemain) return item.label || mine;
  return mine;
}

export function tileContentOf(item: GalleryItem, mine: string, choices: Choice[]): TileContent {
  const { picture, link, frame, geometry, slide_name: slideName } = item;
  const label = shownLabel(item, mine);
  const guess = item.guess && withScore(titleOf(item.guess), item.sureness);
  const colour = choices.find((choice) => choice.name === label)?.colour;
  return {
    picture,
    link,
    slideName,
    frame,
    geometry,
    caption: guess || slideName,
    tag: { text: titleOf(label), style: label === "disputed" ? "disputed" : "", colour },
    notes: [mine && `You: ${titleOf(mine)}`, ...item.others, guess && `Model: ${guess}`, slideName].filter(Boolean),
  };
}
