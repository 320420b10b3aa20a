import { loadPane, type Pane } from "./panes";

/** The panes of the shown case and of its preloaded neighbours. */
export class PaneCache {
  private readonly panes = new Map<number, Promise<Pane>>();

  constructor(private readonly urlOf: (place: number) => string) {}

  /** A pane that fails to load is forgotten, so that asking again tries again. */
  get(place: number): Promise<Pane> {
    const pane = this.panes.get(place) ?? loadPane(this.urlOf(place));
    this.panes.set(place, pane);
    pane.catch(() => {
      if (this.panes.get(place) === pane) this.panes.delete(place);
    });
    return pane;
  }

  keepOnly(places: number[]): void {
    for (const [place, pane] of this.panes) {
      if (places.includes(place)) continue;
      this.panes.delete(place);
      pane.then((loaded) => loaded.remove()).catch(() => {});
    }
  }
}
