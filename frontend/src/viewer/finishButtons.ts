/** The buttons in the top bar of one's own slide. */
import { leaving } from "../pages/singleSubmission";
import { byId } from "../shared/dom";
import type { Drawing } from "../shared/drawing/drawing";
import { messages } from "../shared/drawing/messages";
import type { Bindings } from "../shared/keys";
import { Finishing } from "./finishing";
import type { Notes } from "./notes/notes";

/** Wires them, and returns their key. Other people's slides have neither. */
export function finishButtons(slideId: number, drawing: Drawing, notes: Notes): Bindings {
  const finish = document.getElementById("finish-slide");
  if (!finish) return {};
  const reopen = byId("reopen-slide");
  const page = {
    showUnsentNote: () => notes.showUnsent(),
    async save() {
      const { outbox, outliner } = drawing;
      const refusedBefore = outbox.timesRefused;
      drawing.toolbox.tool?.end(true);
      await drawing.saveAll();
      const isWaiting = outliner.isWaiting || outbox.edits.some((edit) => edit.slideId === slideId);
      return !isWaiting && outbox.timesRefused === refusedBefore;
    },
    show(finished: boolean) {
      finish.hidden = finished;
      reopen.hidden = !finished;
    },
    goOn() {
      reopen.ariaDisabled = "true";
      location.assign(finish.dataset.then ?? "");
      return leaving().then(() => reopen.removeAttribute("aria-disabled"));
    },
  };
  const finishing = new Finishing(slideId, page, messages);
  const touch = () => {
    finishing.isTouched = true;
  };
  addEventListener("keydown", ({ key }) => key !== "End" && touch());
  addEventListener("pointerdown", ({ target }) => !finish.contains(target as Node) && touch());
  finish.onclick = () => void finishing.finish();
  reopen.onclick = () => void finishing.reopen();
  return { End: () => void finishing.finish() };
}
