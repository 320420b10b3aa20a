/** The labels of the worklist's slides: what the server has stored, and the user's answers that wait for it. */
import type { Label, Page } from "../shared/apiTypes";
import type { Outbox } from "../shared/outbox";
import { type SavingStatus, savingStatus } from "../shared/savingStatus";

export interface RowState {
  /** The user's answer: the one that waits, or else the stored one. */
  mine: string;
  stage: "stored" | "waiting" | "refused";
  text: string;
}

/** An edit that the server has refused. It may be of another page's slide, or be one of the viewer's. */
export interface Refusal {
  url: string;
  slideId: number | null;
  message: string;
  /** If a newer answer of the user's stands against it: that one, and the one that was refused. */
  conflict?: { stored: string; wanted: string };
}

const labelUrl = (slideId: number | null): string => `/api/slides/${slideId}/label/`;

export class SlideLabels {
  onChange: () => void = () => {};
  private readonly stored = new Map<number, Label[]>();
  /** For each slide, the number of the request or save that last told its labels, so that a slow answer loses. */
  private readonly toldBy = new Map<number, number>();
  private lastNumber = 0;

  constructor(
    private readonly userId: number,
    private readonly slideIds: number[],
    private readonly outbox: Outbox,
    private readonly fetchLabels: (slideIds: number[]) => Promise<Label[]>,
  ) {
    outbox.onChange = () => this.onChange();
    outbox.onSaved = ({ slideId, url }, answer) => {
      if (url === labelUrl(slideId)) this.receive(slideId, (answer as Page<Label>).results);
    };
    outbox.onRefused = ({ slideId, url }, { status, body }) => {
      if (url === labelUrl(slideId) && status === 409) this.receive(slideId, (body as { labels: Label[] }).labels);
    };
  }

  /** Asks the server again, as the user or a colleague may have labelled these slides elsewhere. */
  async refresh(): Promise<void> {
    if (!this.slideIds.length) return;
    const number = ++this.lastNumber;
    const labels = await this.fetchLabels(this.slideIds);
    for (const slideId of this.slideIds) {
      const ofSlide = labels.filter((label) => label.slide === slideId);
      this.receive(slideId, ofSlide, number);
    }
    this.onChange();
  }

  /** Gives the user's answer, or withdraws it if that is empty. The same answer once more changes nothing. */
  answer(slideId: number, answer: string): void {
    if (answer !== this.wanted(labelUrl(slideId))) this.insist(slideId, answer);
  }

  /** Sends the answer even if the server has just refused it, in place of the one that the row shows now. */
  insist(slideId: number, answer: string): void {
    const url = labelUrl(slideId);
    const { mine } = this.row(slideId);
    // Also if the row shows this answer already, as she may have changed it elsewhere.
    const send = () => this.outbox.add(slideId, url, { answer, replaces: mine });
    if (this.outbox.refused.has(url)) this.outbox.discard(url, send);
    else send();
  }

  discard({ url }: Refusal): void {
    this.outbox.discard(url);
  }

  row(slideId: number): RowState {
    const url = labelUrl(slideId);
    const wanted = this.wanted(url);
    if (wanted === undefined)
      return { mine: this.storedAnswer(slideId), stage: "stored", text: this.describe(slideId) };
    const refusal = this.outbox.refused.get(url);
    if (refusal) return { mine: this.storedAnswer(slideId), stage: "refused", text: `Not saved. ${refusal.message}` };
    const text = this.outbox.connection === "online" ? "Saving …" : "Not saved yet: it waits on this computer.";
    return { mine: wanted, stage: "waiting", text };
  }

  refusals(): Refusal[] {
    return [...this.outbox.refused].map(([url, { status, message }]) => {
      const slideId = this.outbox.waitingFor(url)[0]?.slideId ?? null;
      if (slideId === null || url !== labelUrl(slideId) || status !== 409) return { url, slideId, message };
      const conflict = { stored: this.storedAnswer(slideId), wanted: this.wanted(url) ?? "" };
      return { url, slideId, message, conflict };
    });
  }

  status(): SavingStatus {
    return savingStatus(this.outbox, this.outbox.refused.size ? "Not saved: your choice is needed" : "");
  }

  private wanted(url: string): string | undefined {
    return this.outbox.waitingFor(url).at(-1)?.body.answer as string | undefined;
  }

  private storedAnswer(slideId: number): string {
    return this.stored.get(slideId)?.find((label) => label.author_id === this.userId)?.answer ?? "";
  }

  private describe(slideId: number): string {
    const labels = this.stored.get(slideId) ?? [];
    const mine = this.storedAnswer(slideId);
    const consensus = labels[0]?.consensus;
    const sentences = mine ? [`Saved: ${mine}.`] : [];
    if (consensus === "disputed") sentences.push("Experts are split, so it has no label yet.");
    else if (mine && consensus !== mine) sentences.push(`The majority says ${consensus}, so that is its label.`);
    const others = labels.filter((label) => label.author_id !== this.userId);
    const opinions = others.map((label) => `${label.author ?? "Imported label"}: ${label.answer}`);
    return [...sentences, opinions.join(" · ")].join(" ").trim();
  }

  private receive(slideId: number | null, labels: Label[], number = ++this.lastNumber): void {
    if (slideId === null || number < (this.toldBy.get(slideId) ?? 0)) return;
    this.stored.set(slideId, labels);
    this.toldBy.set(slideId, number);
  }
}
