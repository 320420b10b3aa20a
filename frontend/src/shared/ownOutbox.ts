import { api } from "./api";
import { Outbox } from "./outbox";

export function ownOutbox(): Outbox {
  return new Outbox(document.body.dataset.user ?? "", (edit) => api("PUT", edit.url, edit.body));
}

/** Votes wait apart from edits: they name no slide, and nothing about them is settled in the viewer. */
export function ownVotes(): Outbox {
  return new Outbox(`${document.body.dataset.user}-votes`, (edit) => api("PUT", edit.url, edit.body));
}

/** The same goes for labels from the gallery. */
export function ownLabels(): Outbox {
  return new Outbox(`${document.body.dataset.user}-labels`, (edit) => api("PUT", edit.url, edit.body));
}
