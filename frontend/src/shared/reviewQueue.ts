/** The review queue's requests, for the viewer and the review page. */
import { api } from "./api";
import type { ReviewAnswer, ReviewItem, ReviewItems } from "./apiTypes";

export async function takeReviewItems(projectId: number, count = 1, gallery = false): Promise<ReviewItem[]> {
  const taken = await api<ReviewItems>("POST", `/api/projects/${projectId}/spots/take/`, { count, gallery });
  return taken.spots;
}

export async function answerReviewItems(projectId: number, ids: number[], reply: ReviewAnswer): Promise<void> {
  await api("POST", `/api/projects/${projectId}/spots/answer/`, { spots: ids, ...reply });
}

export function addressOf(item: ReviewItem): string {
  return item.kind === "slide" ? `/slides/${item.slide}/?queue` : item.frame.link.replace("#", "?queue#");
}
