import "ol/ol.css";
import "../styles/base.css";
import "../styles/pages.css";
import "../styles/report.css";
import "../styles/viewer.css";
import { counted, element } from "../shared/dom";
import { ownOutbox } from "../shared/ownOutbox";
import { sendFormsToApi } from "./forms";
import { refreshWhileBusy } from "./refresh";

/** Edits that a closed tab left behind go out from whichever page she opens next. */
async function sendLeftovers(notice: HTMLElement): Promise<void> {
  const outbox = ownOutbox();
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

sendFormsToApi();
refreshWhileBusy();
const notice = document.getElementById("unsent");
if (notice && document.body.dataset.user) void sendLeftovers(notice);
