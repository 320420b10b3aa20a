/** Keeps the live preview's draft in step with the view and with everybody's edits, one request at a time. */
import { ApiError, isPassing, isUnavailable } from "../../shared/api";
import type { Draft } from "../../shared/apiTypes";
import type { ShownView } from "../../shared/geometry";

const POLL_MS = 2000;
const PENDING_MS = 20;
const BUSY_MS = 700;
/** Nobody has looked at a change that came unasked within this time. */
const NOTICE_MS = 500;

export interface DraftSource {
  /** The view to ask about. It is null while none is wanted, such as in a hidden tab. */
  view(): ShownView | null;
  ask(view: ShownView, known: string): Promise<Draft>;
}

export type ShownDraft = Draft & { view: ShownView };

export class DraftFeed {
  draft: ShownDraft | null = null;
  /** Why the last request has failed. */
  problem = "";
  /** The server has no live preview, so nothing is asked until `resume`. */
  isOff = false;
  /** Whether the draft has yet to follow something that she has done. */
  isBehind = false;
  onChange: () => void = () => {};
  private isAsking = false;
  private isDue = false;
  /** The state of the last answer, which may be newer than the draft. */
  private known = "";
  private isPending = false;
  private surprisedAt = Number.NEGATIVE_INFINITY;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly source: DraftSource) {}

  get hasJustChanged(): boolean {
    return performance.now() - this.surprisedAt < NOTICE_MS;
  }

  /** Asks now, or as soon as the request that is under way has its answer. She expects a change if it is `byHer`. */
  refresh({ byHer = true } = {}): void {
    this.isDue = true;
    this.isBehind ||= byHer;
    const view = this.source.view();
    if (view && this.draft && !isSamePicture(view, this.draft.view)) this.draft = null;
    if (!this.isAsking) void this.ask();
    this.onChange();
  }

  /** Forgets the draft, and tries again even where the server had none. */
  resume(): void {
    this.isOff = false;
    this.draft = null;
    this.refresh();
  }

  private async ask(): Promise<void> {
    clearTimeout(this.timer);
    if (this.isOff) return;
    const view = this.source.view();
    let wait = POLL_MS;
    this.isDue = false;
    this.isAsking = true;
    try {
      if (view) this.receive(await this.source.ask(view, this.draft ? this.known : ""), view);
      if (view && this.isPending) wait = PENDING_MS;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.fail(error);
      if (error.status === 429) wait = BUSY_MS;
    } finally {
      this.isAsking = false;
      this.timer = setTimeout(() => void this.ask(), this.isDue ? 0 : wait);
    }
    this.onChange();
  }

  private receive(answer: Draft, view: ShownView): void {
    const now = this.source.view();
    if (now && !isSamePicture(now, view)) return;
    const isNew = !answer.unchanged && JSON.stringify(answer.shapes) !== JSON.stringify(this.draft?.shapes);
    if (isNew && !this.isBehind) this.surprisedAt = performance.now();
    // While the server is still reading, the last draft stays rather than blink.
    const keepsLast = answer.unchanged || (answer.pending && !answer.shapes.length && this.draft !== null);
    if (!keepsLast) this.draft = { ...answer, view };
    this.problem = "";
    this.known = answer.state;
    this.isPending = answer.pending;
    if (!answer.pending && !this.isDue) this.isBehind = false;
  }

  private fail(error: ApiError): void {
    this.isOff = isUnavailable(error);
    if (error.status === 429) return;
    this.problem = error.message;
    if (isPassing(error)) return;
    this.draft = null;
    this.isBehind = false;
  }
}

function isSamePicture(a: ShownView, b: ShownView): boolean {
  return a.plane === b.plane && a.windows === b.windows;
}
