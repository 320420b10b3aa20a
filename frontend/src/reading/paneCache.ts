import { loadPane, type Pane } from "./panes";

/** The panes of the shown case's slides, and of its preloaded neighbours. */
export class PaneCache {
  private readonly panesByPlace = new Map<number, Map<number, Promise<Pane>>>();

  constructor(private readonly urlOf: (place: number, slide: number) => string) {}

  /** A pane that fails to load is forgotten, so that asking again tries again. */
  get(place: number, slide = 0): Promise<Pane> {
    const panes = this.panesByPlace.get(place) ?? new Map<number, Promise<Pane>>();
    this.panesByPlace.set(place, panes);
    const pane = panes.get(slide) ?? loadPane(this.urlOf(place, slide));
    panes.set(slide, pane);
    pane.catch(() => {
      if (panes.get(slide) === pane) panes.delete(slide);
    });
    return pane;
  }

  keepOnly(places: number[]): void {
    for (const [place, panes] of this.panesByPlace) {
      if (places.includes(place)) continue;
      this.panesByPlace.delete(place);
      for (const pane of panes.values()) pane.then((loaded) => loaded.remove()).catch(() => {});
    }
  }
}
