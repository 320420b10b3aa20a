/** The labels that can be given in the gallery. */
import { capitalised } from "../shared/dom";

export interface Choice {
  name: string;
  key: string;
  colour: string;
  class_id: number | null;
  /** It stands for a target whose class is still open. */
  provisional: boolean;
}

const TITLES = new Map([
  ["rejected", "Not an object"],
  ["disputed", "Experts are split"],
]);

/** Call it before any title is shown. A place in a region is never an object. */
export function setNoun(noun: string): void {
  if (noun === "place") TITLES.set("rejected", "None of the classes");
}

export function titleOf(name: string): string {
  return TITLES.get(name) ?? capitalised(name);
}
