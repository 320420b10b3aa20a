/** What a tile says of an object or image. */
import { capitalised } from "../shared/dom";
import { type Face, withScore } from "../wall/tile";
import type { Item } from "./items";

export interface Choice {
  name: string;
  key: string;
  colour: string;
}

export function titleOf(name: string): string {
  return { rejected: "Not an object", disputed: "Experts are split" }[name] ?? capitalised(name);
}

export function faceOf(item: Item, mine: string, choices: Choice[]): Face {
  const { picture, link, frame, geometry, slide_name: slideName } = item;
  // Her own answer shows at once; the consensus follows when the server has it.
  const label = mine === item.mine || (item.others.length && !mine) ? item.label || mine : mine;
  const guess = item.guess && withScore(titleOf(item.guess), item.sureness);
  const colour = choices.find((each) => each.name === label)?.colour;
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
