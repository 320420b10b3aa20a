/** A stand-in for the server's side of the queue, whose own rules are tested in tests/training/review. */
import "fake-indexeddb/auto";
import { ApiError } from "../src/shared/api";
import type { ReviewItem } from "../src/shared/apiTypes";
import { type Request, ReviewQueue } from "../src/shared/reviewQueue";

let users = 0;

export function spot(id: number, fields: Partial<ReviewItem> = {}): ReviewItem {
  const geometry = { type: "Point" as const, coordinates: [id, id] };
  return {
    id,
    slide: 1,
    slide_name: "slide",
    version: 1,
    kind: "finding",
    reason: "The model is unsure here.",
    geometry,
    focus: null,
    proposals: [{ class_id: 1, score: 0.6, geometry }],
    frame: { x: 0, y: 0, side: 9, picture: "", link: `/slides/${fields.slide ?? 1}/#x=1` },
    state: "open",
    outcome: "",
    outcome_class_id: null,
    seen: "0",
    ...fields,
  };
}

export class FakeServer {
  /** `deaf` stores a request, and loses its response. */
  line: "up" | "down" | "deaf" = "up";
  writes: string[] = [];
  withColleagues = 0;
  private readonly user = String(users++);

  constructor(public spots: ReviewItem[]) {}

  /** Each call is a page that is loaded anew in the same browser. */
  connect(): ReviewQueue {
    const request = async (method: string, url: string, body: unknown) => {
      await Promise.resolve();
      if (this.line === "down") throw new ApiError(0, null);
      const response = structuredClone(this.respond(method, url, body));
      if (this.line === "deaf") throw new ApiError(0, null);
      return response;
    };
    return new ReviewQueue(1, this.user, request as Request);
  }

  change(id: number, fields: Partial<ReviewItem>): void {
    this.spots = this.spots.map((item) => (item.id === id ? { ...item, ...fields, seen: `${item.seen}+` } : item));
  }

  private respond(method: string, url: string, body: unknown): unknown {
    if (method === "GET") return { spots: this.some(new URLSearchParams(url.split("?")[1]).getAll("id").map(Number)) };
    if (url.endsWith("answer/")) return this.answer(body as never);
    const open = this.spots.filter((item) => item.state === "open");
    return { spots: open.slice(0, (body as { count?: number }).count ?? 1), with_colleagues: this.withColleagues };
  }

  private answer({ spots, answer, seen }: { spots: number[]; answer: string; seen: Record<number, string> }): unknown {
    const outcome = answer === "undo" ? "" : answer;
    const news = spots.filter((id) => this.some([id])[0]?.outcome !== outcome);
    const changed = news.filter((id) => this.some([id])[0]?.seen !== seen[id]);
    if (changed.length) throw new ApiError(409, { detail: "Changed.", changed, spots: this.some(changed) });
    for (const id of news) {
      this.writes.push(`${answer} ${id}`);
      this.change(id, { state: outcome ? "answered" : "open", outcome });
    }
    return { spots: this.some(spots) };
  }

  private some(ids: number[]): ReviewItem[] {
    return this.spots.filter((item) => ids.includes(item.id));
  }
}
