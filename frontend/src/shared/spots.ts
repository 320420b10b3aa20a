/** The review queue, as the viewer and the gallery both use it. */
import type { Geometry } from "../viewer/types";
import { api } from "./api";

export interface Spot {
  id: number;
  slide: number;
  slide_name: string;
  version: number;
  kind: "place" | "finding" | "slide";
  reason: string;
  geometry: Geometry;
  proposals: { class_id: number; score: number; geometry: Geometry }[];
  frame: { x: number; y: number; side: number; picture: string; link: string };
}

export interface Reply {
  answer: "accept" | "reject" | "drawn" | "label" | "skip" | "undo";
  class_id?: number;
  label?: string;
}

export async function takeSpots(projectId: number, count = 1, gallery = false): Promise<Spot[]> {
  return (await api<{ spots: Spot[] }>("POST", `/api/projects/${projectId}/spots/take/`, { count, gallery })).spots;
}

export async function answerSpots(projectId: number, spots: number[], reply: Reply): Promise<void> {
  await api("POST", `/api/projects/${projectId}/spots/answer/`, { spots, ...reply });
}

export function addressOf(spot: Spot): string {
  return spot.kind === "slide" ? `/slides/${spot.slide}/?queue` : spot.frame.link.replace("#", "?queue#");
}
