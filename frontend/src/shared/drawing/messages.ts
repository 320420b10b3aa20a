import { button, byId, element } from "../dom";

const TOAST_MS = 4000;
let timer: ReturnType<typeof setTimeout> | undefined;

export function toast(text: string): void {
  const box = byId("toast");
  box.textContent = text;
  box.hidden = false;
  clearTimeout(timer);
  timer = setTimeout(() => {
    box.hidden = true;
  }, TOAST_MS);
}

/** A message that stays until the user acts on it. Each action also dismisses it. */
export function advise(text: string, actions: Record<string, () => void> = {}): void {
  const box = byId("advice");
  const buttons = Object.entries({ ...actions, Close: () => {} }).map(([label, action]) =>
    button(label, () => {
      box.hidden = true;
      action();
    }),
  );
  box.replaceChildren(element("span", {}, text), ...buttons);
  box.hidden = false;
}

/** How a class without DOM speaks to the user. */
export const messages = { toast, advise };
export type Messages = typeof messages;

export function showDialog(title: string, ...content: Node[]): HTMLDialogElement {
  const dialog = byId<HTMLDialogElement>("dialog");
  byId("dialog-title").textContent = title;
  byId("dialog-body").replaceChildren(...content);
  dialog.showModal();
  return dialog;
}
