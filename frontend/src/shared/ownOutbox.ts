import { api } from "./api";
import { Outbox } from "./outbox";

export function ownOutbox(): Outbox {
  return new Outbox(document.body.dataset.user ?? "", (edit) => api("PUT", edit.url, edit.body));
}
