/** What the queue's card says. It names everything that Y would store. */
import type { ReviewItem } from "../../shared/apiTypes";
import { capitalised, counted } from "../../shared/dom";

export function headline({ state, reason, outcome }: ReviewItem): string {
  if (state === "open") return reason;
  if (state === "reserved") return "A colleague is working on this spot.";
  return `${state === "answered" ? "You have answered this" : "This is settled"}: ${capitalised(outcome)}.`;
}

export function whatAcceptingStores(item: ReviewItem, nameOf: (classId: number) => string): string {
  if (item.kind === "tissue") return whatTissueStores(item, nameOf);
  if (item.kind === "cells") return whatCellsStore(item, nameOf);
  const names = [...new Set(item.proposals.map((proposal) => nameOf(proposal.class_id)))];
  if (!names.length) return "";
  if (item.kind === "finding") return `Y stores the finding in the white ring as ${names[0]}.`;
  const named = names.length > 1 ? "with the names beside them" : `as ${names[0]}`;
  return `Y stores ${counted(item.proposals.length, "bold cyan outline")} ${named}.`;
}

function whatTissueStores({ proposals }: ReviewItem, nameOf: (classId: number) => string): string {
  const largestFirst = [...proposals].sort((one, other) => (other.share ?? 0) - (one.share ?? 0));
  const parts = largestFirst.map(({ class_id, share = 0 }) => `${percent(share)} ${nameOf(class_id)}`);
  const stored = parts.length ? `Y stores the dashed areas: ${parts.join(", ")}.` : "The model proposes nothing more.";
  return `${stored} What is not proposed or painted is none of the classes.`;
}

function percent(share: number): string {
  return share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`;
}

function whatCellsStore({ proposals }: ReviewItem, nameOf: (classId: number) => string): string {
  const counts = new Map<number, number>();
  for (const { class_id } of proposals) counts.set(class_id, (counts.get(class_id) ?? 0) + 1);
  const commonestFirst = [...counts].sort(([, one], [, other]) => other - one);
  const parts = commonestFirst.map(([classId, count]) => `${count} × ${nameOf(classId)}`);
  if (!parts.length) return "The model proposes nothing more. Y marks the square as fully annotated.";
  return `Y stores ${parts.join(", ")}, and marks the square as fully annotated.`;
}

/** `picked` names the proposed class of the cell that she has picked. */
export function howToCorrect({ kind }: ReviewItem, picked = ""): string {
  if (kind === "tissue") return "Paint over what is wrong first. Your strokes stay as they are.";
  if (kind !== "cells") return "";
  if (picked) return `Picked: ${picked}. Press the key of its true type, or X if it is none.`;
  return "Click a wrong one first, or step to it with N. Mark any that are missing.";
}
