/** The reader's votes, each kept in the browser until the server has it, and their save state. */
import { api } from "../shared/api";
import type { Reading } from "../shared/apiTypes";
import { byId, counted, showNotice } from "../shared/dom";
import { voteOutbox } from "../shared/userOutboxes";

export const NOT_CLASSIFIABLE = "not classifiable";

/** Why a case is not classifiable. Either part may be empty. */
export type Reason = Required<Omit<Reading["reasons"][number], "place">>;

export class Votes {
  readonly answers: (string | null)[];
  readonly url: string;
  onRefused: () => void = () => {};
  private readonly reasons = new Map<number, Partial<Reason>>();
  private readonly outbox = voteOutbox();

  constructor(private readonly reading: Reading) {
    this.answers = reading.answers;
    for (const { place, ...reason } of reading.reasons) this.reasons.set(place, reason);
    this.url = `/api/readings/${reading.id}/`;
    this.outbox.onChange = () => this.show();
    this.outbox.onRefused = () => {
      if (this.refusal) this.onRefused();
    };
    addEventListener("beforeunload", (event) => {
      if (this.outbox.atRisk) event.preventDefault();
    });
  }

  /** Loads the votes that an earlier tab could not send. */
  async load(): Promise<void> {
    await this.outbox.load();
    this.answers.forEach((_, place) => {
      const waiting = this.outbox.waitingFor(this.voteUrl(place)).at(-1);
      if (!waiting) return;
      this.answers[place] = String(waiting.body.answer);
      this.reasons.set(place, waiting.body);
    });
    this.show();
    void this.outbox.flush();
  }

  get answered(): number {
    return this.answers.filter(Boolean).length;
  }

  /** Why the server takes no more votes, as when the study has been closed. */
  get refusal(): string {
    const refusals = [...this.outbox.refused].filter(([url]) => url.startsWith(this.url));
    return refusals.find(([, error]) => error.status === 400)?.[1].message ?? "";
  }

  /** The next case without an answer, going round to those that were left for later. */
  openAfter(place: number): number | undefined {
    const places = [...this.answers.keys()];
    const open = places.filter((other) => other >= this.reading.examples && !this.answers[other]);
    return open.find((other) => other > place) ?? open.find((other) => other !== place);
  }

  /** A case keeps its reason for as long as it stays not classifiable. */
  vote(place: number, answer: string, seconds: number): void {
    const replaces = this.answers[place] ?? undefined;
    this.answers[place] = answer;
    if (answer !== NOT_CLASSIFIABLE) this.reasons.delete(place);
    this.outbox.add(null, this.voteUrl(place), { answer, seconds, replaces, ...this.reasonAt(place) });
  }

  reasonAt(place: number): Reason {
    const { reason = "", remark = "" } = this.reasons.get(place) ?? {};
    return { reason, remark };
  }

  /** Sends the vote again with its reason, unless that is nothing new. */
  giveReason(place: number, given: Reason): void {
    const { reason, remark } = this.reasonAt(place);
    const isNew = given.reason !== reason || given.remark !== remark;
    if (!isNew || this.answers[place] !== NOT_CLASSIFIABLE) return;
    this.reasons.set(place, given);
    this.vote(place, NOT_CLASSIFIABLE, 0);
  }

  async handIn(): Promise<void> {
    await this.outbox.flush();
    if (this.waiting) throw new Error(this.savingProblem() || "Some answers are still on their way. Try again.");
    await api("POST", `${this.url}hand-in/`);
  }

  private voteUrl(place: number): string {
    return `${this.url}cases/${place}/vote/`;
  }

  private get waiting(): number {
    const urls = this.outbox.edits.map((edit) => edit.url).filter((url) => url.startsWith(this.url));
    return new Set(urls).size; // a vote and its reason are one answer
  }

  private savingProblem(): string {
    const isRefused = [...this.outbox.refused.keys()].some((url) => url.startsWith(this.url));
    const stored = `This computer keeps ${counted(this.waiting, "answer")}`;
    const kept = `${this.outbox.atRisk ? "Please keep this page open" : stored} until`;
    if (this.refusal) return `${counted(this.waiting, "answer")} could not be saved. ${this.refusal}`;
    if (!this.waiting || (!isRefused && this.outbox.connection === "online")) return "";
    if (this.outbox.connection === "offline") return `The server cannot be reached. ${kept} it is back.`;
    return `You are signed out. ${kept} you open your link or sign in again.`;
  }

  private saveState(): { text: string; style: string } {
    if (this.refusal) return { text: "Not saved", style: "bad" };
    if (this.savingProblem()) return { text: "Not saved yet", style: "warn" };
    if (this.waiting) return { text: "Saving …", style: "" };
    return { text: "Saved", style: "good" };
  }

  private show(): void {
    const { text, style } = this.saveState();
    Object.assign(byId("save-state"), { textContent: text, className: `tag ${style}` });
    showNotice("banner", this.savingProblem());
    byId<HTMLProgressElement>("answered").value = this.answered;
    byId("finish").hidden = this.answered < this.answers.length - this.reading.examples;
  }
}
