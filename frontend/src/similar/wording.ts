/** What the page says about a place, and about how much has been searched. */
import { counted } from "../shared/dom";
import type { TileContent } from "../shared/grid/tile";
import type { Board, Card } from "./board";
import type { Coverage, Verdict } from "./types";

const TAGS: Record<Verdict, TileContent["tag"]> = {
  accept: { text: "Accepted", style: "done" },
  other: { text: "Rejected", style: "failed" },
  background: { text: "Background", style: "failed" },
  skip: { text: "Skipped" },
  undone: { text: "" },
};

function tagOf(card: Card, board: Board): TileContent["tag"] {
  if (card.refusal) return { text: "Not saved", style: "bad" };
  if (card.proposal?.taken) return { text: "Already annotated" };
  const tag = TAGS[board.verdictOf(card) ?? "undone"];
  return board.isWaiting(card) ? { text: tag.text, style: "waiting" } : tag;
}

export function tileContentOf(card: Card, board: Board): TileContent | undefined {
  if (!card.proposal) return undefined;
  const { frame, geometry, note, slide_name: slideName } = card.proposal;
  return {
    picture: frame.picture,
    link: frame.link,
    slideName,
    frame,
    geometry,
    caption: note ? "Only a point" : slideName,
    warns: Boolean(note),
    tag: tagOf(card, board),
    notes: [card.refusal ?? "", note, slideName].filter(Boolean),
  };
}

/** `searched` slides were ready when the places on the page were found. */
export function describeCoverage({ slides, ready, note }: Coverage, searched: number): string {
  const all = counted(slides, "training slide");
  if (searched >= slides) return `Searched ${slides > 1 ? "all " : ""}${all}.`;
  const since = ready > searched ? ` The next places will come from ${ready.toLocaleString("en")}.` : "";
  return `Searched ${searched.toLocaleString("en")} of ${all}.${since} ${note}`.trim();
}

export function whyEmpty({ slides, ready, working }: Coverage): string {
  if (!slides) return "The project has no training slides that you may search. Import some slides first.";
  if (working) return "The slides are being prepared, which is needed only once. The first places will appear here.";
  if (ready < slides) return "Nothing was found on the slides that are prepared.";
  return "No further similar place was found. Start from another shape, or import more slides.";
}
