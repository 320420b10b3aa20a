/** The requests and answers of the search for similar places. */
import type { components } from "../../openapi/schema";
import type { Geometry } from "../shared/geometry";

type Schemas = components["schemas"];

export type Place = Schemas["SimilarPlace"];
export type Matches = Schemas["SimilarMatches"];
export type Coverage = Schemas["SimilarCoverage"];
export type Proposal = Omit<Schemas["SimilarProposal"], "geometry"> & { geometry: Geometry };
export type StoredAnswer = Schemas["StoredSimilarAnswer"];
export type Verdict = StoredAnswer["verdict"];

export interface Example {
  class_id: number;
  kind: string;
  geometry: Geometry;
}
