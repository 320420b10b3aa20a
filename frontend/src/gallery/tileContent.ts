/** The caption, tag and notes of a gallery item's tile. */

import type { GalleryItem } from "../shared/apiTypes";
import { type TileContent, withScore } from "../shared/grid/tile";
import { type Choice, titleOf } from "./choices";
import type { LabelState } from "./labelling";

/** What the server has stored. An answer that still waits is shown in its place, marked as waiting. */
function tagOf({ waiting, gone, label, provisional }: LabelState, choices: Choice[]): TileContent["tag"] {
  const name = waiting ?? (label || provisional);
  const colour = choices.find((choice) => choice.name === name)?.colour;
  if (waiting !== undefined) return { text: titleOf(waiting) || "Withdrawing", style: "waiting", colour };
  if (gone) return { text: "Removed", style: "bad" };
  if (provisional) return { text: titleOf(provisional), style: "provisional" };
  return { text: titleOf(label), style: label === "disputed" ? "disputed" : "", colour };
}

function ownNote({ waiting, mine }: LabelState): string {
  if (waiting !== undefined) return `You: ${titleOf(waiting) || "no label"} (not saved yet)`;
  return mine && `You: ${titleOf(mine)}`;
}

/** Takes the caption's place where the user's answer is not what the tag says. */
function warningOf(state: LabelState): string {
  if (state.waiting !== undefined) return "";
  if (state.unsaved) return "Not saved";
  return state.mine === state.label ? "" : ownNote(state);
}

export function tileContentOf(item: GalleryItem, state: LabelState, choices: Choice[]): TileContent {
  const { picture, link, frame, geometry, slide_name: slideName } = item;
  const guess = item.guess && withScore(titleOf(item.guess), item.sureness);
  const warning = warningOf(state);
  return {
    picture,
    link,
    slideName,
    frame,
    geometry,
    caption: warning || guess || slideName,
    warns: Boolean(warning),
    tag: tagOf(state, choices),
    notes: [ownNote(state), ...state.others, guess && `Model: ${guess}`, slideName].filter(Boolean),
  };
}
