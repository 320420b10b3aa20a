/** The caption, tag and notes of a gallery item's tile. */

import type { GalleryItem } from "../shared/apiTypes";
import { capitalised } from "../shared/dom";
import { type TileContent, withScore } from "../shared/grid/tile";
import { type Choice, titleOf } from "./choices";
import type { Decided } from "./decisions";
import type { LabelState } from "./labelling";

const APPROVAL_NOTES = { approved: "", waiting: "Waiting for approval", returned: "Returned" };

/** What the server has stored. An answer that still waits is shown in its place, marked as waiting. */
function tagOf(state: LabelState, choices: Choice[], decided?: Decided): TileContent["tag"] {
  const { waiting, gone, label, provisional, approval } = state;
  const corrected = gone ? decided?.answer : undefined;
  const name = waiting ?? corrected ?? (label || provisional);
  const colour = choices.find((choice) => choice.name === name)?.colour;
  if (waiting !== undefined) return { text: titleOf(waiting) || "Withdrawing", style: "waiting", colour };
  if (corrected) return { text: titleOf(corrected), colour };
  if (gone) return { text: "Removed", style: "bad" };
  if (approval !== "approved") return { text: titleOf(name), style: "unapproved", colour };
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
  if (state.approval !== "approved") return capitalised(state.approval);
  return state.mine === state.label ? "" : ownNote(state);
}

/** Of people's work, the author matters. The user's own answer is named only where it did not decide. */
function notesOf(item: GalleryItem, state: LabelState): string[] {
  const own = item.author && state.mine === state.label && state.waiting === undefined ? "" : ownNote(state);
  return [item.author && `By ${item.author}`, APPROVAL_NOTES[state.approval], item.remark, own, ...state.others];
}

export function tileContentOf(item: GalleryItem, state: LabelState, choices: Choice[], decided?: Decided): TileContent {
  const { picture, link, frame, geometry, slide_name: slideName } = item;
  const guess = item.guess && withScore(titleOf(item.guess), item.sureness);
  const outcome = state.waiting === undefined ? decided?.outcome : "";
  const warning = outcome && !state.unsaved ? "" : warningOf(state);
  return {
    picture,
    link,
    slideName,
    frame,
    geometry,
    caption: warning || outcome || guess || item.author || slideName,
    warns: Boolean(warning),
    tag: tagOf(state, choices, decided),
    notes: [...notesOf(item, state), guess && `Model: ${guess}`, slideName].filter(Boolean),
  };
}
