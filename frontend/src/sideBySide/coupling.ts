/** Makes each of two panes follow the other, and shows the pointer's place on the one that it is not over. */
import { flip } from "../shared/slide/frame";
import type { Alignment } from "./match";
import type { Pane } from "./pane";

export class Coupling {
  private alignment: Alignment | null = null;
  private isFollowing = false;

  constructor(
    private readonly left: Pane,
    private readonly right: Pane,
  ) {
    for (const pane of [left, right]) {
      const { view, map } = pane.slideMap;
      view.on(["change:center", "change:resolution"], () => this.follow(pane));
      pane.slideMap.onOrient(() => this.follow(pane));
      map.on("pointermove", ({ coordinate }) => {
        this.otherThan(pane).showCrossHair(this.alignmentFrom(pane)?.place(flip(coordinate)) ?? null);
      });
      map.getViewport()?.addEventListener("pointerleave", () => this.otherThan(pane).showCrossHair(null));
    }
  }

  /** `alignment` leads from left to right. The `leader` stays where it is. */
  link(alignment: Alignment, leader: Pane): void {
    this.alignment = alignment;
    this.follow(leader);
  }

  unlink(): void {
    this.alignment = null;
    for (const pane of [this.left, this.right]) {
      pane.showCrossHair(null);
      pane.showOutside(false);
    }
  }

  private follow(leader: Pane): void {
    const alignment = this.alignmentFrom(leader);
    if (!alignment || this.isFollowing) return;
    const { centre, scale, orientation } = leader.slideMap;
    const follower = this.otherThan(leader);
    this.isFollowing = true;
    follower.slideMap.orient(alignment.orientation(orientation));
    follower.goTo(alignment.place(centre), scale * alignment.scale);
    leader.showOutside(false);
    this.isFollowing = false;
  }

  private alignmentFrom(pane: Pane): Alignment | null {
    return pane === this.left ? this.alignment : (this.alignment?.reversed ?? null);
  }

  private otherThan(pane: Pane): Pane {
    return pane === this.left ? this.right : this.left;
  }
}
