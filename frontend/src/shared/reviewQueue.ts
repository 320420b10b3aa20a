/** The review queue's requests, for the viewer and the review page. An answer is kept until the server has it. */
import { ApiError, api } from "./api";
import type { ReviewAnswer, ReviewItem, ReviewItems } from "./apiTypes";
import { type Edit, Outbox } from "./outbox";

const REFUSALS = [400, 404, 409, 413];

export type Request = <T>(method: string, url: string, body?: unknown) => Promise<T>;
type AnswerBody = ReviewAnswer & { spots: number[] };

/** What became of one answer. */
export interface Receipt {
  answer: ReviewAnswer["answer"];
  stored: number[];
  refused: number[];
  /** Those of both that are still in the queue, as the server has them now. */
  items: ReviewItem[];
  /** Why the answer was refused, if not because the items had changed. */
  problem?: string;
}

export class ReviewQueue {
  /** Also called for answers that an earlier page could not send. */
  onReceipt: (receipt: Receipt) => void = () => {};
  readonly outbox: Outbox;
  private readonly url: string;

  constructor(
    projectId: number,
    user: string,
    private readonly request: Request = api,
  ) {
    this.url = `/api/projects/${projectId}/spots/`;
    this.outbox = answerOutbox(user, request);
    this.outbox.onSaved = (_, receipt) => this.onReceipt(receipt as Receipt);
  }

  /** Sends the answers that earlier pages could not. */
  async resume(): Promise<void> {
    await this.outbox.load();
    await this.outbox.flush();
  }

  isWaiting(id: number): boolean {
    return this.outbox.edits.some((edit) => bodyOf(edit).spots.includes(id));
  }

  take(options: { count?: number; gallery?: boolean; share?: boolean } = {}): Promise<ReviewItems> {
    return this.request("POST", `${this.url}take/`, options);
  }

  /** The items as they stand now. Those that have left the queue are missing. */
  async look(ids: number[]): Promise<ReviewItem[]> {
    const query = ids.map((id) => `id=${id}`).join("&");
    const { spots } = await this.request<{ spots: ReviewItem[] }>("GET", `${this.url}?${query}`);
    return spots;
  }

  /** Resolves when the answer has its receipt, or has to wait for the connection. */
  answer(items: ReviewItem[], reply: ReviewAnswer): Promise<void> {
    const seen = Object.fromEntries(items.map((item) => [item.id, item.seen]));
    this.outbox.add(null, `${this.url}answer/`, { ...reply, spots: items.map((item) => item.id), seen });
    return this.outbox.flush();
  }
}

/** It refuses nothing: a refusal is part of the `Receipt` that `onSaved` gets. */
export function answerOutbox(user: string, request: Request = api): Outbox {
  return new Outbox(`${user}-answers`, (edit) => deliver(request, edit.url, bodyOf(edit)));
}

/** The server stores an answer for all items or none, so it is sent again for those that have not changed. */
async function deliver(request: Request, url: string, body: AnswerBody): Promise<Receipt> {
  const receipt: Receipt = { answer: body.answer, stored: [], refused: [], items: [] };
  for (let ids = body.spots; ids.length; ) {
    try {
      const { spots } = await request<{ spots: ReviewItem[] }>("POST", url, { ...body, spots: ids });
      return { ...receipt, stored: ids, items: [...receipt.items, ...spots] };
    } catch (error) {
      if (!(error instanceof ApiError && REFUSALS.includes(error.status))) throw error;
      if (error.status !== 409) return { ...receipt, refused: body.spots, problem: error.message };
      const { changed, spots } = error.body as { changed: number[]; spots: ReviewItem[] };
      receipt.refused.push(...changed);
      receipt.items.push(...spots);
      ids = ids.filter((id) => !changed.includes(id));
    }
  }
  return receipt;
}

function bodyOf(edit: Edit): AnswerBody {
  return edit.body as AnswerBody;
}

/** `lastId` is the item that U takes back there. */
export function queryOf(item: ReviewItem, lastId: number | null = null): string {
  return `?queue=${item.id}${lastId ? `&last=${lastId}` : ""}`;
}

export function addressOf(item: ReviewItem, lastId: number | null = null): string {
  const query = queryOf(item, lastId);
  return item.kind === "slide" ? `/slides/${item.slide}/${query}` : item.frame.link.replace("#", `${query}#`);
}

export function whyEmpty({ with_colleagues }: ReviewItems): string {
  if (with_colleagues) return "Your colleagues are working on the remaining spots.";
  return "The queue is empty. The next round will bring new questions.";
}

export function whyWaiting({ outbox }: ReviewQueue): string {
  const until = outbox.connection === "signed-out" ? "you have signed in again" : "the server can be reached";
  const kept = outbox.atRisk ? "Keep this page open" : "It is kept on this computer";
  return `Your answer is not confirmed yet. ${kept} until ${until}.`;
}

/** For an answer whose spot the page does not show. */
export function describeEarlierRefusal({ answer, problem }: Receipt): string {
  const what = answer === "undo" ? "could not be taken back" : "was not stored";
  return `An earlier answer in the review queue ${what}. ${problem ?? "Its spot had changed meanwhile."}`;
}
