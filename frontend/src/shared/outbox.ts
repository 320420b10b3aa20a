import { createStore, del, setMany, type UseStore, values } from "idb-keyval";
import { v7 as orderedId } from "uuid";
import { ApiError } from "./api";

const RETRY_MS = 2000;

/** One idempotent PUT. Edits with the same `url` change the same thing, so they go strictly in order. */
export interface Edit {
  id: string;
  slideId: number | null;
  url: string;
  body: Record<string, unknown>;
}

export type Connection = "online" | "offline" | "signed-out";
export type Send = (edit: Edit) => Promise<unknown>;

/** Keeps every edit in the browser's database until the server has acknowledged it. */
export class Outbox {
  edits: Edit[] = [];
  /** Why the server refused the first edit of a URL. Later edits of that URL wait for the person to decide. */
  readonly refused = new Map<string, ApiError>();
  /** Also counts the refused edits that have been dropped since. */
  timesRefused = 0;
  connection: Connection = "online";
  onChange: () => void = () => {};
  onSaved: (edit: Edit, answer: unknown) => void = () => {};
  onRefused: (edit: Edit, error: ApiError) => void = () => {};
  private readonly unstored = new Set<string>();
  private readonly store: UseStore;
  private sending: Promise<void> | null = null;
  private hasAskedToKeep = false;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    user: string,
    private readonly send: Send,
  ) {
    this.store = createStore(`coverslip-outbox-${user}`, "edits");
  }

  /** Whether closing the tab now would lose something. */
  get atRisk(): boolean {
    return this.unstored.size > 0;
  }

  /** Loads the edits that earlier tabs could not send. */
  async load(): Promise<void> {
    const stored = await values<Edit>(this.store).catch(() => []);
    const knownIds = new Set(this.edits.map((edit) => edit.id));
    const leftOver = stored.filter((edit) => !knownIds.has(edit.id));
    this.edits = [...leftOver, ...this.edits];
    this.onChange();
  }

  add(slideId: number | null, url: string, body: Record<string, unknown>): void {
    this.addAll([{ slideId, url, body }]);
  }

  addAll(requests: Omit<Edit, "id">[]): void {
    const stored: [string, Edit][] = [];
    for (const request of requests) {
      const id = orderedId();
      const edit = { ...request, id, body: { ...request.body, request_id: id } };
      this.edits.push(edit);
      this.unstored.add(id);
      stored.push([id, edit]);
    }
    setMany(stored, this.store).then(
      () => {
        const atRisk = this.unstored.size;
        for (const [id] of stored) this.unstored.delete(id);
        if (this.unstored.size < atRisk) this.onChange();
      },
      () => {}, // they stay at risk until the server has them
    );
    this.onChange();
    void this.flush();
  }

  waitingFor(url: string): Edit[] {
    return this.edits.filter((edit) => edit.url === url);
  }

  /** Drops the edits of a URL. `instead` runs first, and may add edits that replace them. */
  discard(url: string, instead: () => void = () => {}): void {
    const old = this.waitingFor(url);
    instead();
    for (const edit of old) this.forget(edit);
    this.refused.delete(url);
    this.onChange();
    void this.flush();
  }

  /** Drops one refused edit, and lets the later ones of its URL go on. They keep their ids, which tell their age. */
  skip(edit: Edit): void {
    this.forget(edit);
    this.refused.delete(edit.url);
  }

  /** Resolves when all that can be sent now has been. */
  flush(): Promise<void> {
    this.sending ??= this.sendAll();
    return this.sending;
  }

  private async sendAll(): Promise<void> {
    await Promise.resolve(); // so that `sending` is set before this can clear it
    clearTimeout(this.timer);
    for (let edit = this.next(); edit; edit = this.next()) {
      if (!(await this.deliver(edit))) {
        this.askToKeepStorage();
        this.timer = setTimeout(() => void this.flush(), RETRY_MS);
        break;
      }
    }
    this.sending = null;
  }

  /** A browser that is short of space may empty its database otherwise. Firefox asks her, so not before it matters. */
  private askToKeepStorage(): void {
    if (this.hasAskedToKeep) return;
    this.hasAskedToKeep = true;
    void globalThis.navigator?.storage?.persist();
  }

  private next(): Edit | undefined {
    return this.edits.find((edit) => !this.refused.has(edit.url));
  }

  private async deliver(edit: Edit): Promise<boolean> {
    try {
      const answer = await this.send(edit);
      this.connection = "online";
      this.forget(edit);
      this.onSaved(edit, answer);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if ([400, 404, 409, 413].includes(error.status)) {
        this.connection = "online";
        this.refused.set(edit.url, error);
        this.timesRefused += 1;
        this.onRefused(edit, error);
      } else {
        this.connection = [401, 403].includes(error.status) ? "signed-out" : "offline";
      }
    }
    this.onChange();
    return this.connection === "online";
  }

  private forget(edit: Edit): void {
    this.edits = this.edits.filter((other) => other !== edit);
    this.unstored.delete(edit.id);
    del(edit.id, this.store).catch(() => {}); // sending it again later changes nothing
  }
}
