/**
 * The API's types, taken by route from the OpenAPI schema. `make api-types` generates the file that this imports.
 * The bundle builds without that file, because an import of types alone is dropped.
 */
import type { Point } from "geojson";
import type { paths } from "../../openapi/schema";
import type { Area, Box, Geometry, Rect, SlideInfo, SlideLayout, XY } from "./geometry";

type Json<Body> = { content: { "application/json": Body } };

/** The schema calls a field with a default optional, but a response always has every field. */
type Complete<T> = T extends object ? { [Key in keyof T]-?: Complete<T[Key]> } : T;

type ResponseOf<Operation> = Operation extends { responses: { 200: Json<infer Body> } } ? Complete<Body> : unknown;
type Get<Path extends keyof paths> = ResponseOf<paths[Path]["get"]>;
type Post<Path extends keyof paths> = ResponseOf<paths[Path]["post"]>;
type Put<Path extends keyof paths> = ResponseOf<paths[Path]["put"]>;
type BodyOf<Operation extends { requestBody?: Json<unknown> }> = NonNullable<
  Operation["requestBody"]
>["content"]["application/json"];

/** Gives fields that the schema leaves loose a narrower type. It fails to compile if the schema contradicts that. */
type Narrow<T, Fields extends { [Key in keyof Fields]: Key extends keyof T ? T[Key] : never }> = Omit<T, keyof Fields> &
  Fields;

// Shapes and labels

type ShapeRoute = paths["/api/slides/{id}/shapes/{shape_id}/"]["put"];
type ShapePage = Get<"/api/slides/{id}/shapes/">;

export type Page<Item> = Omit<ShapePage, "results"> & { results: Item[] };
export type Shape = Narrow<ShapePage["results"][number], { geometry: Geometry }>;
export type SeenArea = Narrow<Get<"/api/slides/{id}/trace/">["seen"][number], { area: Area }>;
export type Kind = Shape["kind"];
/** What an edit says beside the shape's state. */
export type EditContext = Pick<BodyOf<ShapeRoute>, "base_version" | "known_sequence" | "opinion">;
/** The fields of a shape that an edit sets. */
export type ShapeState = Narrow<
  Complete<Omit<BodyOf<ShapeRoute>, "request_id" | keyof EditContext>>,
  { geometry: Geometry }
>;
export type ShapeEdit = ShapeState & EditContext;
export type ShapeConflict = Narrow<ShapeRoute["responses"][409]["content"]["application/json"], { current: Shape }>;
export type ShapeClass = Get<"/api/projects/{id}/classes/">["results"][number];
export type Label = Get<"/api/slides/{id}/label/">["results"][number];

// Approving a trainee's work

export type Decision = BodyOf<paths["/api/projects/{id}/approvals/"]["post"]>;
export type Decided = Narrow<Post<"/api/projects/{id}/approvals/">, { shapes: Shape[] }>;
export type Feedback = Narrow<
  Get<"/api/slides/{id}/feedback/">["results"][number],
  { before: Shape | null; after: Shape | null }
>;

// Blind outlining

export type BlindLayer = Narrow<Get<"/api/layers/{id}/">, { stage: "open" | "closed" }>;
export type BlindOutline = Narrow<
  Get<"/api/assigned-slides/{id}/outlines/">["results"][number],
  { geometry: Geometry }
>;
export type Patch = Narrow<
  Get<"/api/assigned-slides/{id}/patches/">["results"][number],
  { geometry: Area; votes: number[] }
>;

// Predictions and rounds

type LooseLive = Post<"/api/slides/{id}/live/">;
type RoundStatus = Narrow<NonNullable<LooseLive["round"]>, { followed_by: { preset: string } | null }>;

export type Prediction = Narrow<
  Post<"/api/slides/{id}/predictions/">,
  { class_scores: Record<string, number>; counts: Record<string, number> }
>;
export type Finding = Narrow<
  Get<"/api/predictions/{id}/findings/">["results"][number],
  { geometry: Area | Point; point: XY }
>;
export type Live = Narrow<
  LooseLive,
  { overlay: Prediction | null; verdict: Prediction | null; round: RoundStatus | null }
>;
export type Readiness = Get<"/api/projects/{id}/readiness/">;

// Live help

export type OutlineReadiness = Post<"/api/slides/{id}/outline/prepare/">;
export type ClickedOutline = Narrow<Post<"/api/slides/{id}/outline/">, { geometry: Area | null }>;
export type DraftShape = { class_id: number; geometry: Area };
export type Draft = Narrow<Post<"/api/slides/{id}/preview/">, { bounds: Box; shapes: DraftShape[] }>;

// Measurements

export type Measurement = Get<"/api/slides/{id}/measurements/">;
export type DensityClass = Get<"/api/slides/{id}/density/classes/">["classes"][number];
export type DensityMap = Get<"/api/slides/{id}/density/">;
export type HotSpot = Narrow<Get<"/api/slides/{id}/hot-spot/">, { geometry: Area | null }>;

// The review queue and the gallery

type LooseReviewItems = Post<"/api/projects/{id}/spots/take/">;
type LooseGalleryItems = Post<"/api/projects/{id}/gallery/items/">;

export type ReviewItem = Narrow<
  LooseReviewItems["spots"][number],
  {
    kind: "place" | "tissue" | "cells" | "finding" | "slide";
    geometry: Geometry;
    focus: Geometry | null;
    proposals: { class_id: number; score: number; geometry: Geometry; share?: number }[];
  }
>;
export type ReviewItems = Narrow<LooseReviewItems, { spots: ReviewItem[] }>;
export type ReviewAnswer = Omit<BodyOf<paths["/api/projects/{id}/spots/answer/"]["post"]>, "spots">;
export type Frame = ReviewItem["frame"];
export type GalleryPage = Get<"/api/projects/{id}/gallery/">;
export type GalleryItem = Narrow<LooseGalleryItems["items"][number], { geometry: Geometry | null }>;
export type GalleryItems = Narrow<LooseGalleryItems, { items: GalleryItem[] }>;
export type GalleryLabelResult = Put<"/api/projects/{id}/gallery/labels/">;
export type DecisionResult = Post<"/api/projects/{id}/approvals/">;

// Reader studies

type LooseShownCase = Get<"/api/readings/{id}/cases/{place}/">;
type ModelOpinion = Narrow<NonNullable<LooseShownCase["model"]>, { findings: Geometry[] }>;

export type Reading = Get<"/api/readings/{id}/">;
export type ShownCase = Narrow<
  LooseShownCase,
  { layout: SlideLayout | null; view: Rect; frame: Rect | null; model: ModelOpinion | null }
>;

// Channels

export type SlideWindows = Get<"/api/slides/{id}/windows/">;
export type ShownChannel = SlideWindows["channels"][number];
export type ChannelWindow = BodyOf<paths["/api/slides/{id}/windows/"]["put"]>["channels"][number];

// Notes

export type Thread = Get<"/api/slides/{id}/notes/">["results"][number];
export type Note = Thread["replies"][number];
export type WrittenNote = Put<"/api/notes/{id}/">;
export type NoteSpot = Complete<NonNullable<BodyOf<paths["/api/slides/{id}/notes/{note_id}/"]["put"]>["spot"]>>;
export type Colleague = Get<"/api/projects/{id}/colleagues/">[number];

// Uploads and imports

export type StoredUpload = Get<"/api/uploads/{id}/">;
export type FolderEntries = Get<"/api/folders/{id}/">;
export type PreviewShape = { key: string; geometry: Geometry };
export type ImportPreview = Narrow<
  Get<"/api/annotation-imports/{id}/views/{index}/">,
  { slide: SlideInfo & Record<string, unknown>; shapes: PreviewShape[] }
>;
