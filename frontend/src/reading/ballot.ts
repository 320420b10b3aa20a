/** The reader's answers, each kept in the browser until the server has it, and what the page says about that. */
import { api } from "../shared/api";
import { byId, counted, tell } from "../shared/dom";
import { ownVotes } from "../shared/ownOutbox";
import type { Reading } from "./types";

export class Ballot {
  readonly answers: (string | null)[];
  readonly url: string;
  private readonly outbox = ownVotes();

  constructor(private readonly reading: Reading) {
    this.answers = reading.answers;
    this.url = `/api/readings/${reading.id}/`;
    this.outbox.onChange = () => this.show();
    addEventListener("beforeunload", (event) => {
      if (this.outbox.atRisk) event.preventDefault();
    });
  }

  /** Take up the votes that an earlier tab could not send. */
  async load(): Promise<void> {
    await this.outbox.load();
    this.answers.forEach((_, place) => {
      const waiting = this.outbox.waitingFor(this.voteUrl(place)).at(-1);
      if (waiting) this.answers[place] = String(waiting.body.answer);
    });
    this.show();
    void this.outbox.flush();
  }

  get answered(): number {
    return this.answers.filter(Boolean).length;
  }

  /** The next case without an answer, going round to those that were left for later. */
  openAfter(place: number): number | undefined {
    const open = [...this.answers.keys()].filter((each) => each >= this.reading.examples && !this.answers[each]);
    return open.find((each) => each > place) ?? open.find((each) => each !== place);
  }

  vote(place: number, answer: string, seconds: number): void {
    this.answers[place] = answer;
    this.outbox.add(null, this.voteUrl(place), { answer, seconds });
  }

  async handIn(): Promise<void> {
    await this.outbox.flush();
    if (this.waiting) throw new Error(this.trouble() || "Some answers are still on their way. Try again.");
    await api("POST", `${this.url}hand-in/`);
  }

  private voteUrl(place: number): string {
    return `${this.url}cases/${place}/vote/`;
  }

  private get waiting(): number {
    return this.outbox.edits.filter((edit) => edit.url.startsWith(this.url)).length;
  }

  private trouble(): string {
    const refusal = [...this.outbox.refused].find(([url]) => url.startsWith(this.url))?.[1];
    const stored = `This computer keeps ${counted(this.waiting, "answer")}`;
    const kept = `${this.outbox.atRisk ? "Please keep this page open" : stored} until`;
    if (refusal?.status === 400) return `${counted(this.waiting, "answer")} could not be saved. ${refusal.message}`;
    if (!this.waiting || (!refusal && this.outbox.connection === "online")) return "";
    if (this.outbox.connection === "offline") return `The server cannot be reached. ${kept} it is back.`;
    return `You are signed out. ${kept} you open your link or sign in again.`;
  }

  private show(): void {
    const trouble = this.trouble();
    const [text, style] = trouble ? ["Not saved yet", "warn"] : this.waiting ? ["Saving …", ""] : ["Saved", "good"];
    Object.assign(byId("save-state"), { textContent: text, className: `tag ${style}` });
    tell("banner", trouble);
    byId<HTMLProgressElement>("answered").value = this.answered;
    byId("finish").hidden = this.answered < this.answers.length - this.reading.examples;
  }
}
