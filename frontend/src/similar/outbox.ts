/** The outbox of answers about similar places. Whichever page she opens next sends what is left in it. */
import { type ApiError, api } from "../shared/api";
import { type Edit, Outbox } from "../shared/outbox";

export function similarOutbox(): Outbox {
  return new Outbox(`${document.body.dataset.user ?? ""}-similar`, (edit) => api("PUT", edit.url, edit.body));
}

export function describeRefusedPlace(edit: Edit, error: ApiError): string {
  const what = edit.body.verdict === "undone" ? "undone" : "saved";
  return `An answer about a similar place was not ${what}. ${error.message}`;
}
