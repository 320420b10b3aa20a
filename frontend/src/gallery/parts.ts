/** The part of the gallery's list that is shown, and the way that has led to it. */
import type { GalleryPage } from "../shared/apiTypes";

/** The cursors of the parts up to one. The last is its own; the first part has none. */
export type Trail = string[];

export class Parts {
  private page: GalleryPage = { groups: [], next: null };
  private trail: Trail = [];

  enter(trail: Trail, page: GalleryPage): void {
    this.trail = trail;
    this.page = page;
  }

  /** All groups, also those that have no keys in this part. */
  get groups(): GalleryPage["groups"] {
    return this.page.groups;
  }

  get total(): number {
    return this.groups.reduce((sum, { count }) => sum + count, 0);
  }

  get next(): Trail | null {
    return this.page.next ? [...this.trail, this.page.next] : null;
  }

  get previous(): Trail | null {
    return this.trail.length ? this.trail.slice(0, -1) : null;
  }

  /** Where a group begins: at its place among the groups that this part shows, or in another part. */
  startOf(index: number): { place: number } | { trail: Trail } | null {
    const group = this.groups[index];
    if (!group) return null;
    const place = this.groups.filter(({ keys }) => keys.length).indexOf(group);
    const mayBeginEarlier = place === 0 && this.trail.length > 0;
    return place < 0 || mayBeginEarlier ? { trail: [...this.trail, group.start] } : { place };
  }
}
