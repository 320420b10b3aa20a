/** The classes that the shown version finds, how each is drawn, and which of them the user has hidden. */
import type { Prediction } from "../shared/apiTypes";
import type { Classes } from "../shared/drawing/classes";
import { MODEL_COLOUR } from "../shared/slide/styles";
import { objectIdsOf } from "./shownClasses";

export interface LegendEntry {
  id: number;
  name: string;
  colour: string;
  isTarget: boolean;
  /** A stretch of tissue that is no target: it has a map, but no findings to draw or to step through. */
  isMapOnly: boolean;
  isHidden: boolean;
}

export class Legend {
  /** In the order of the project's classes. */
  entries: LegendEntry[] = [];
  private readonly hidden: Set<number>;
  private readonly storageKey: string;
  private readonly listeners: (() => void)[] = [];
  private prediction: Prediction | null = null;
  private foundIds = new Set<number>();

  /** `storage` keeps the hidden classes for all slides of the project. */
  constructor(
    projectId: number,
    private readonly classes: Classes,
    private readonly storage: Pick<Storage, "getItem" | "setItem">,
  ) {
    this.storageKey = `coverslip-hidden-classes-${projectId}`;
    this.hidden = new Set(storage.getItem(this.storageKey)?.match(/\d+/g)?.map(Number));
    classes.onEdited(() => this.update());
  }

  show(prediction: Prediction | null): void {
    if (prediction?.id !== this.prediction?.id) this.foundIds = new Set();
    this.prediction = prediction;
    this.update();
  }

  /** A classifier also gives classes that the version does not look for, such as debris. */
  include(foundIds: Set<number>): void {
    this.foundIds = foundIds;
    this.update();
  }

  get(id: number | null): LegendEntry | undefined {
    return this.entries.find((entry) => entry.id === id);
  }

  isHidden(id: number): boolean {
    return this.hidden.has(id);
  }

  colourOf(id: number): string {
    return this.get(id)?.colour ?? MODEL_COLOUR;
  }

  toggle(id: number): void {
    if (!this.hidden.delete(id)) this.hidden.add(id);
    this.remember();
  }

  showAll(): void {
    this.hidden.clear();
    this.remember();
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  private remember(): void {
    this.storage.setItem(this.storageKey, [...this.hidden].join());
    this.update();
  }

  private update(): void {
    const entries = this.prediction ? this.entriesOf(this.prediction) : [];
    if (JSON.stringify(entries) === JSON.stringify(this.entries)) return;
    this.entries = entries;
    for (const listener of this.listeners) listener();
  }

  private entriesOf(prediction: Prediction): LegendEntry[] {
    const { class_ids, map_only_ids, class_scores } = prediction;
    const judgesWholeSlides = Object.keys(class_scores).length > 0;
    const learntIds = judgesWholeSlides ? [] : class_ids;
    const listed = this.classes.list.filter(({ id }) => learntIds.includes(id) || this.foundIds.has(id));
    const objectIds = objectIdsOf(prediction);
    return listed.map(({ id, name, colour, is_target }) => {
      // Where there is one thing to find, the model's own colour tells its findings from people's shapes.
      const isSoleTarget = is_target && objectIds.length === 1 && objectIds[0] === id;
      return {
        id,
        name,
        colour: isSoleTarget ? MODEL_COLOUR : colour,
        isTarget: is_target,
        isMapOnly: map_only_ids.includes(id),
        isHidden: this.hidden.has(id),
      };
    });
  }
}
