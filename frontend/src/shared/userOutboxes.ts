import { api } from "./api";
import { Outbox } from "./outbox";

function userOutbox(suffix: string): Outbox {
  return new Outbox(`${document.body.dataset.user ?? ""}${suffix}`, (edit) => api("PUT", edit.url, edit.body));
}

export const editOutbox = (): Outbox => userOutbox("");
// Votes and gallery labels have outboxes of their own: they name no slide, so the viewer cannot resolve their refusals.
export const voteOutbox = (): Outbox => userOutbox("-votes");
export const labelOutbox = (): Outbox => userOutbox("-labels");
