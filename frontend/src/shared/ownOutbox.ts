import { api } from "./api";
import { Outbox } from "./outbox";

function own(suffix: string): Outbox {
  return new Outbox(`${document.body.dataset.user ?? ""}${suffix}`, (edit) => api("PUT", edit.url, edit.body));
}

export const ownOutbox = (): Outbox => own("");
// Votes and the gallery's labels wait apart from edits: they name no slide, and the viewer settles nothing about them.
export const ownVotes = (): Outbox => own("-votes");
export const ownLabels = (): Outbox => own("-labels");
