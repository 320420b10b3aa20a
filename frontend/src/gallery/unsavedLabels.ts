/** The words for gallery labels that the server did not store. Whichever page has sent them shows these. */
import type { ApiError } from "../shared/api";
import type { GalleryLabelResult } from "../shared/apiTypes";
import { counted } from "../shared/dom";
import type { Edit } from "../shared/outbox";

export function keysOf(edit: Edit): string[] {
  return edit.body.keys as string[];
}

function notSaved(keys: string[]): string {
  return `Not saved for ${counted(keys.length, "picture")} of the gallery`;
}

export function describeRefusal(edit: Edit, error: ApiError): string {
  return `${notSaved(keysOf(edit))}. ${error.message}`;
}

export function describeUnsaved({ gone, superseded }: GalleryLabelResult): string[] {
  const problems = [];
  if (gone.length) problems.push(`${notSaved(gone)} that somebody has removed meanwhile.`);
  if (superseded.length) {
    problems.push(
      `${notSaved(superseded)}: your label from elsewhere stays, as you had not seen it here. Label again to change it.`,
    );
  }
  return problems;
}
