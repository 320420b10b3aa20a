import "ol/ol.css";
import "../styles/base.css";
import "../styles/access.css";
import "../styles/pages.css";
import "../styles/report.css";
import "../styles/viewer.css";
import { watchAccess } from "../shared/access";
import { counted, element } from "../shared/dom";
import { refreshWhileBusy } from "../shared/refresh";
import { editOutbox, labelOutbox, voteOutbox } from "../shared/userOutboxes";
import { sendFormsToApi } from "./forms";
import { ignoreSecondClicks } from "./secondClick";
import { ignoreSecondSubmissions } from "./singleSubmission";

/** Sends the edits that a closed tab left behind, from whichever page the user opens next. */
async function sendLeftovers(notice: HTMLElement): Promise<void> {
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

async function sendLeftoverVotes(): Promise<void> {
  const votes = voteOutbox();
  await votes.load();
  await votes.flush();
  for (const [url, refusal] of votes.refused) {
    if (refusal.status === 400) votes.discard(url); // its study is over
  }
}

async function sendLeftoverLabels(): Promise<void> {
  const labels = labelOutbox();
  await labels.load();
  await labels.flush();
}

ignoreSecondClicks();
ignoreSecondSubmissions();
sendFormsToApi();
refreshWhileBusy();
watchAccess();
const notice = document.getElementById("unsent");
if (notice && document.body.dataset.user)
  void Promise.all([sendLeftovers(notice), sendLeftoverVotes(), sendLeftoverLabels()]);
