/** What is known about each thing in the gallery, fetched as it comes into view, and her labels on their way. */
import { api } from "../shared/api";
import type { Outbox } from "../shared/outbox";
import type { Geometry } from "../viewer/types";
import type { Frame } from "../wall/outlinePicture";

const AT_ONCE = 100;

export interface Item {
  key: string;
  slide_name: string;
  picture: string;
  link: string;
  frame: Frame | null;
  geometry: Geometry | null;
  label: string;
  guess: string;
  sureness: number | null;
  mine: string;
  others: string[];
}

function inBatches(keys: string[]): string[][] {
  return Array.from({ length: Math.ceil(keys.length / AT_ONCE) }, (_, at) =>
    keys.slice(at * AT_ONCE, (at + 1) * AT_ONCE),
  );
}

export class Items {
  onChange: () => void = () => {};
  private readonly known = new Map<string, Item>();
  private readonly fresh = new Map<string, Promise<void>>();
  /** Her answers since the page opened. They are newer than anything that the server may say of her. */
  private readonly given = new Map<string, string>();

  constructor(
    private readonly url: string,
    private readonly outbox: Outbox,
  ) {}

  get(key: string): Item | undefined {
    return this.known.get(key);
  }

  mine(key: string): string {
    return this.given.get(key) ?? this.known.get(key)?.mine ?? "";
  }

  /** These, or all, are fetched again when they are next wanted. */
  outdate(keys: string[] = [...this.fresh.keys()]): void {
    for (const key of keys) this.fresh.delete(key);
  }

  async load(keys: string[]): Promise<void> {
    for (const batch of inBatches(keys.filter((key) => !this.fresh.has(key)))) {
      const request: Promise<void> = api<{ items: Item[] }>("POST", `${this.url}items/`, { keys: batch }).then(
        ({ items }) => {
          for (const item of items) if (this.fresh.get(item.key) === request) this.known.set(item.key, item);
          this.onChange();
        },
        (error) => {
          this.outdate(batch);
          throw error;
        },
      );
      for (const key of batch) this.fresh.set(key, request);
    }
    await Promise.all(keys.map((key) => this.fresh.get(key)));
  }

  label(answers: Map<string, string>): void {
    for (const answer of new Set(answers.values())) {
      const keys = [...answers.keys()].filter((key) => answers.get(key) === answer);
      for (const key of keys) this.given.set(key, answer);
      for (const batch of inBatches(keys)) this.outbox.add(null, `${this.url}labels/`, { keys: batch, answer });
    }
    this.onChange();
  }

  /** For labels that the server did not take. */
  forget(keys: string[]): void {
    for (const key of keys) this.given.delete(key);
    this.onChange();
  }
}
