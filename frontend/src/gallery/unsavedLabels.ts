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

/** One sentence for each reason, however many pictures share it. */
export function describeRefused(reasonsByKey: Record<string, string>): string[] {
  const keys = Object.keys(reasonsByKey);
  return [...new Set(Object.values(reasonsByKey))].map(
    (reason) => `${notSaved(keys.filter((key) => reasonsByKey[key] === reason))}. ${reason}`,
  );
}

export function describeUnsaved({ gone, superseded, refused }: GalleryLabelResult): string[] {
  const problems = describeRefused(refused);
  if (gone.length) problems.push(`${notSaved(gone)} that somebody has removed meanwhile.`);
  if (superseded.length) {
    problems.push(
      `${notSaved(superseded)}: a label from elsewhere stays, as you had not seen it here. Label again to change it.`,
    );
  }
  return problems;
}
