/** More like this: places that look like one example, each accepted or rejected with a key. */
import "../styles/similar.css";
import { ApiError, api } from "../shared/api";
import type { Frame } from "../shared/apiTypes";
import { byId, showNotice } from "../shared/dom";
import { bindControls, enqueue } from "../shared/grid/controls";
import { outlinePicture } from "../shared/grid/outlinePicture";
import { ThumbnailGrid } from "../shared/grid/thumbnailGrid";
import { savingStatus, showSavingStatus } from "../shared/savingStatus";
import { readSetup } from "../shared/setup";
import { Board, type Card } from "./board";
import { similarOutbox } from "./outbox";
import type { Coverage, Example, Matches, Proposal, Verdict } from "./types";
import { describeCoverage, tileContentOf, whyEmpty } from "./wording";

interface SimilarSetup {
  projectId: number;
  slideId: number;
  example: Example;
  frame: Frame;
  onlyClass: boolean;
}

const WATCH_MS = 2000;
const RETRY_MS = 2000;
const { projectId, slideId, example, frame, onlyClass } = readSetup<SimilarSetup>();
const url = `/api/slides/${slideId}/similar/`;
const outbox = similarOutbox();
const board = new Board(example.class_id, outbox);
const grid = new ThumbnailGrid(
  (key) => {
    const card = board.cards.get(key);
    return card && tileContentOf(card, board);
  },
  { answerOnce: true },
);
let coverage: Coverage | undefined;
let searched = 0;
let searching = false;
let proposing = false;

const isPassing = (error: unknown) => error instanceof ApiError && [0, 429, 502, 503].includes(error.status);

async function search(): Promise<void> {
  if (searching) return;
  searching = true;
  byId("more").ariaBusy = "true";
  if (byId("nothing").hidden) byId("coverage").textContent = "Searching …";
  try {
    await outbox.flush();
    if (outbox.edits.length) throw new Error("Your answers are not saved yet. The next places come after that.");
    const matches = await api<Matches>("POST", url, example);
    coverage = matches.coverage;
    searched = matches.searched;
    board.show(matches);
    showNotice("remark");
    showPlaces(matches.places.length);
  } catch (error) {
    showNotice("remark", (error as Error).message);
  } finally {
    searching = false;
    byId("more").ariaBusy = "false";
    showCoverage();
  }
  void loadProposals();
}

function showPlaces(count: number): void {
  const keys = [...board.cards.keys()];
  const groups = [
    { title: "The most similar first", keys: keys.slice(0, count) },
    { title: "Your last answer", keys: keys.slice(count) },
  ];
  byId("places").hidden = !keys.length;
  byId("nothing").hidden = count > 0;
  grid.show(groups.filter((group) => group.keys.length));
  render();
}

/** One at a time and in their order, because each outline keeps the server busy for a moment. */
async function loadProposals(): Promise<void> {
  if (proposing) return;
  proposing = true;
  for (let card = nextToPropose(); card; card = nextToPropose()) {
    try {
      card.proposal = await api<Proposal>("POST", `${url}proposal/`, { ...example, place: card.place });
    } catch (error) {
      if (isPassing(error)) await new Promise((resume) => setTimeout(resume, RETRY_MS));
      else {
        card.refusal = (error as Error).message;
        showNotice("remark", `A place cannot be shown. ${card.refusal}`);
      }
    }
    render();
  }
  proposing = false;
}

function nextToPropose(): Card | undefined {
  return searching ? undefined : board.open.find((card) => !card.proposal);
}

function showCoverage(): void {
  byId("coverage").textContent = coverage ? describeCoverage(coverage, searched) : "";
  if (!coverage) return;
  const { ready, slides, working } = coverage;
  Object.assign(byId("prepared"), { hidden: !working, max: slides || 1, value: ready });
  byId("nothing").textContent = whyEmpty(coverage);
}

/** While the page has no places, it searches again by itself. Places that she may be looking at never move. */
async function watchCoverage(): Promise<void> {
  if (!coverage?.working || searching || document.hidden) return;
  coverage = await api<Coverage>("GET", `/api/projects/${projectId}/similar/coverage/?level=${coverage.level}`);
  const mayFindMore = coverage.ready > searched || !searched; // the first slide is searched as far as it is prepared
  if (mayFindMore && !byId("nothing").hidden) await search();
  else showCoverage();
}

function render(): void {
  showNotice("problem", board.problem);
  showSavingStatus(byId("save-state"), savingStatus(outbox, board.problem && "Not saved"));
  grid.reopen(board.open.map((card) => card.key));
  grid.repaint();
}

/** Not while the next places are on their way: the search would not know of the answer, and show the place again. */
function answer(verdict: Verdict): void {
  if (!searching) board.answer(grid.answer(), verdict);
}

function undo(): void {
  const [first] = searching ? [] : board.undo();
  if (first) grid.moveToKey(first);
}

bindControls(grid, undo, {
  Y: () => answer("accept"),
  // Where the project has other classes, the place may be one of those, and so is not known to be background.
  X: () => answer(onlyClass ? "background" : "other"),
  B: () => answer("background"),
  S: () => answer("skip"),
  N: () => void search(),
  U: undo,
  "Ctrl+Z": undo,
});
grid.onChange = () => {
  const open = board.open.length;
  byId("selected").textContent = grid.selected.size ? `${grid.selected.size} selected` : `${open} to go`;
  byId("selected").hidden = !board.cards.size;
  byId("more").classList.toggle("primary", !open && board.cards.size > 0);
};
board.onChange = render;
byId("example").append(outlinePicture(frame, example.geometry));
addEventListener("beforeunload", (event) => {
  if (outbox.atRisk) event.preventDefault();
});
setInterval(() => watchCoverage().catch(() => {}), WATCH_MS);
enqueue(async () => {
  await outbox.load();
  await search();
});
