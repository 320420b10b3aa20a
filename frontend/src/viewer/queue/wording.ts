/** What the queue's card says. It names everything that Y would store. */
import type { ReviewItem } from "../../shared/apiTypes";
import { capitalised, counted } from "../../shared/dom";

export function headline({ state, reason, outcome }: ReviewItem): string {
  if (state === "open") return reason;
  if (state === "reserved") return "A colleague is working on this spot.";
  return `${state === "answered" ? "You have answered this" : "This is settled"}: ${capitalised(outcome)}.`;
}

export function whatAcceptingStores(item: ReviewItem, nameOf: (classId: number) => string): string {
  const names = [...new Set(item.proposals.map((proposal) => nameOf(proposal.class_id)))];
  if (!names.length) return "";
  if (item.kind === "finding") return `Y stores the finding in the white ring as ${names[0]}.`;
  const named = names.length > 1 ? "with the names beside them" : `as ${names[0]}`;
  return `Y stores ${counted(item.proposals.length, "bold cyan outline")} ${named}.`;
}
