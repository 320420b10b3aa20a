/** The places on the page with what she has said about each. It has no DOM. */
import { v7 as orderedId } from "uuid";
import type { Outbox } from "../shared/outbox";
import { describeRefusedPlace } from "./outbox";
import type { Matches, Place, Proposal, StoredAnswer, Verdict } from "./types";

export interface Card {
  key: string;
  place: Place;
  /** Until it is there, the place shows no picture, and so takes no answer. */
  proposal?: Proposal;
  /** The address of her latest answer, and what the server has stored there. */
  url?: string;
  stored?: Verdict;
  refusal?: string;
}

export class Board {
  cards = new Map<string, Card>();
  problem = "";
  onChange: () => void = () => {};
  private search = "";
  private history: Card[][] = [];

  constructor(
    private readonly classId: number,
    private readonly outbox: Outbox,
  ) {
    outbox.onChange = () => this.onChange();
    outbox.onSaved = (edit, answer) => {
      const card = this.cardAt(edit.url);
      if (card) card.stored = (answer as StoredAnswer).verdict;
    };
    outbox.onRefused = (edit, error) => {
      const card = this.cardAt(edit.url);
      if (card && edit.body.verdict !== "undone") card.refusal = error.message;
      this.problem = describeRefusedPlace(edit, error);
      outbox.skip(edit);
    };
  }

  /** Her last answers stay on the board, so that she can still undo them when the next places have come. */
  show({ search, places }: Matches): void {
    this.search = search;
    this.history = this.history.slice(-1);
    const fresh = places.map((place): Card => ({ key: orderedId(), place }));
    this.cards = new Map([...fresh, ...this.history.flat()].map((card) => [card.key, card]));
  }

  /** An answer that still waits stands in for the stored one. */
  verdictOf(card: Card): Verdict | undefined {
    const waiting = this.outbox.waitingFor(card.url ?? "").at(-1);
    const verdict = (waiting?.body.verdict as Verdict | undefined) ?? card.stored;
    return verdict === "undone" ? undefined : verdict;
  }

  isWaiting(card: Card): boolean {
    return this.outbox.waitingFor(card.url ?? "").length > 0;
  }

  /** The places that she has yet to answer, also those that are still loading. */
  get open(): Card[] {
    return [...this.cards.values()].filter((card) => !this.verdictOf(card) && !card.refusal && !card.proposal?.taken);
  }

  answer(keys: string[], verdict: Verdict): void {
    const cards = this.open.filter((card) => card.proposal && keys.includes(card.key));
    if (!cards.length) return;
    this.problem = "";
    this.history.push(cards);
    for (const card of cards) {
      card.url = `/api/slides/${card.place.slide_id}/similar/answers/${orderedId()}/`;
      card.stored = undefined;
      this.send(card, verdict);
    }
  }

  /** Takes her last answer back, and returns the keys of its places. */
  undo(): string[] {
    const cards = (this.history.pop() ?? []).filter((card) => this.verdictOf(card));
    this.problem = "";
    for (const card of cards) this.send(card, "undone");
    return cards.map((card) => card.key);
  }

  private send({ url, place, proposal }: Card, verdict: Verdict): void {
    if (!url || !proposal) return;
    const { kind, geometry } = proposal;
    const body = { verdict, search: this.search, class_id: this.classId, x: place.x, y: place.y, kind, geometry };
    this.outbox.add(place.slide_id, url, body);
  }

  private cardAt(url: string): Card | undefined {
    return [...this.cards.values()].find((card) => card.url === url);
  }
}
