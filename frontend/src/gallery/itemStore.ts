/** The gallery's items, fetched as they come into view, and the user's labels that are not saved yet. */
import { api } from "../shared/api";
import type { GalleryItem, GalleryItems } from "../shared/apiTypes";
import type { Outbox } from "../shared/outbox";

const BATCH_SIZE = 100;

function inBatches(keys: string[]): string[][] {
  const batches: string[][] = [];
  for (let start = 0; start < keys.length; start += BATCH_SIZE) batches.push(keys.slice(start, start + BATCH_SIZE));
  return batches;
}

export class ItemStore {
  onChange: () => void = () => {};
  private readonly known = new Map<string, GalleryItem>();
  private readonly requests = new Map<string, Promise<void>>();
  /** The user's answers since the page opened. They are newer than the server's `mine`. */
  private readonly ownAnswers = new Map<string, string>();

  constructor(
    private readonly url: string,
    private readonly outbox: Outbox,
  ) {}

  get(key: string): GalleryItem | undefined {
    return this.known.get(key);
  }

  mine(key: string): string {
    return this.ownAnswers.get(key) ?? this.known.get(key)?.mine ?? "";
  }

  /** Makes `load` fetch these items, or all items, again. */
  invalidate(keys: string[] = [...this.requests.keys()]): void {
    for (const key of keys) this.requests.delete(key);
  }

  async load(keys: string[]): Promise<void> {
    const missing = keys.filter((key) => !this.requests.has(key));
    for (const batch of inBatches(missing)) {
      const request: Promise<void> = api<GalleryItems>("POST", `${this.url}items/`, { keys: batch }).then(
        ({ items }) => {
          for (const item of items) {
            if (this.requests.get(item.key) === request) this.known.set(item.key, item);
          }
          this.onChange();
        },
        (error) => {
          this.invalidate(batch);
          throw error;
        },
      );
      for (const key of batch) this.requests.set(key, request);
    }
    await Promise.all(keys.map((key) => this.requests.get(key)));
  }

  label(answers: Map<string, string>): void {
    for (const answer of new Set(answers.values())) {
      const keys = [...answers.keys()].filter((key) => answers.get(key) === answer);
      for (const key of keys) this.ownAnswers.set(key, answer);
      for (const batch of inBatches(keys)) this.outbox.add(null, `${this.url}labels/`, { keys: batch, answer });
    }
    this.onChange();
  }

  /** Forgets the user's answers that the server refused. */
  forget(keys: string[]): void {
    for (const key of keys) this.ownAnswers.delete(key);
    this.onChange();
  }
}
