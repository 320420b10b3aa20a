/** Sends the edits that a closed tab left behind, from whichever page the user opens next. */
import { describeRefusal, describeUnsaved } from "../gallery/unsavedLabels";
import { sendLeftoverNotes } from "../notes/outbox";
import type { GalleryLabelResult } from "../shared/apiTypes";
import { counted, element } from "../shared/dom";
import { answerOutbox, describeEarlierRefusal, type Receipt } from "../shared/reviewQueue";
import { editOutbox, labelOutbox, voteOutbox } from "../shared/userOutboxes";
import { describeRefusedPlace, similarOutbox } from "../similar/outbox";

async function sendEdits(notice: HTMLElement): Promise<void> {
  const outbox = editOutbox();
  await outbox.load();
  await outbox.flush();
  outbox.onChange = () => {
    const first = outbox.edits[0];
    notice.hidden = !first;
    if (!first) return;
    const link = element("a", { href: `/slides/${first.slideId}/` }, "Open the slide");
    notice.replaceChildren(`Not saved yet: ${counted(outbox.edits.length, "edit")} of yours. `, link);
  };
  outbox.onChange();
}

async function sendVotes(): Promise<void> {
  const votes = voteOutbox();
  await votes.load();
  await votes.flush();
  for (const [url, refusal] of votes.refused) {
    if (refusal.status === 400) votes.discard(url); // its study is over
  }
}

type Tell = (problem: string) => void;

async function sendAnswers(user: string, tell: Tell): Promise<void> {
  const answers = answerOutbox(user);
  answers.onSaved = (_edit, response) => {
    const receipt = response as Receipt;
    if (receipt.refused.length) tell(describeEarlierRefusal(receipt));
  };
  await answers.load();
  await answers.flush();
}

async function sendLabels(tell: Tell): Promise<void> {
  const labels = labelOutbox();
  labels.onSaved = (_edit, answer) => describeUnsaved(answer as GalleryLabelResult).forEach(tell);
  labels.onRefused = (edit, error) => {
    tell(describeRefusal(edit, error));
    labels.skip(edit);
  };
  await labels.load();
  await labels.flush();
}

async function sendSimilarPlaces(tell: Tell): Promise<void> {
  const answers = similarOutbox();
  answers.onRefused = (edit, error) => {
    tell(describeRefusedPlace(edit, error));
    answers.skip(edit);
  };
  await answers.load();
  await answers.flush();
}

/** A page that works with one of the outboxes names it in `data-outbox`, and sends its leftovers itself. */
export function sendLeftovers(): void {
  const notice = document.getElementById("unsent");
  if (!notice || !document.body.dataset.user) return;
  const tell: Tell = (problem) => notice.after(element("p", { className: "notice bad", role: "alert" }, problem));
  const own = document.querySelector<HTMLElement>("[data-outbox]")?.dataset.outbox;
  if (own !== "edits") void sendEdits(notice);
  if (own !== "labels") void sendLabels(tell);
  if (own !== "answers") void sendAnswers(document.body.dataset.user, tell);
  if (own !== "similar") void sendSimilarPlaces(tell);
  if (own !== "notes") void sendLeftoverNotes(notice);
  void sendVotes();
}
