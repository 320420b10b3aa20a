/** What the server has told of the gallery's items. They are fetched as they come into view. */
import type { GalleryItem, GalleryLabelResult } from "../shared/apiTypes";

export type StoredLabels = GalleryLabelResult["items"][number];

const BATCH_SIZE = 100;

export function inBatches<T>(list: T[]): T[][] {
  const batches: T[][] = [];
  for (let start = 0; start < list.length; start += BATCH_SIZE) batches.push(list.slice(start, start + BATCH_SIZE));
  return batches;
}

export class ItemStore {
  onChange: () => void = () => {};
  private readonly known = new Map<string, GalleryItem>();
  /** Apart from the items, because a label may be saved before its item has arrived. Null: the item is gone. */
  private readonly labels = new Map<string, StoredLabels | null>();
  private readonly requests = new Map<string, Promise<void>>();

  constructor(private readonly fetchItems: (keys: string[]) => Promise<GalleryItem[]>) {}

  get(key: string): GalleryItem | undefined {
    return this.known.get(key);
  }

  stored(key: string): StoredLabels {
    return this.labels.get(key) ?? { key, label: "", provisional: "", mine: "", others: [], approval: "approved" };
  }

  isGone(key: string): boolean {
    return this.labels.get(key) === null;
  }

  /** Makes `load` fetch these items, or all items, again. An answer that is still on its way no longer counts. */
  invalidate(keys: string[] = [...this.requests.keys()]): void {
    for (const key of keys) this.requests.delete(key);
  }

  async load(keys: string[]): Promise<void> {
    const missing = keys.filter((key) => !this.requests.has(key));
    for (const batch of inBatches(missing)) {
      const request: Promise<void> = this.fetchItems(batch).then(
        (items) => {
          const awaited = batch.filter((key) => this.requests.get(key) === request);
          this.setLabels(awaited, items);
          for (const item of items) {
            if (awaited.includes(item.key)) this.known.set(item.key, item);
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

  /** Takes the server's answer to a label. The items are fetched again, as a labelled test slide may show a guess. */
  receiveSaved(keys: string[], labels: StoredLabels[]): void {
    this.invalidate(keys);
    this.setLabels(keys, labels);
  }

  private setLabels(keys: string[], labels: StoredLabels[]): void {
    for (const key of keys) this.labels.set(key, labels.find((stored) => stored.key === key) ?? null);
  }
}
