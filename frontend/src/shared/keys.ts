/** Letters go by what they print, digits by their place on the keyboard, so that German layouts work too. */
export type Bindings = Record<string, () => void>;

function keyOf(event: KeyboardEvent): string {
  const digit = /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1];
  // On a German keyboard the brackets are AltGr with 8 and 9.
  if (digit && !"[]".includes(event.key)) return digit;
  return event.key.length === 1 ? event.key.toUpperCase() : event.key;
}

/** The key's name in `Bindings`, such as `Ctrl+Shift+Z`. */
export function nameOf(event: KeyboardEvent): string {
  const key = keyOf(event);
  const control = (event.ctrlKey || event.metaKey) && !event.altKey;
  const shift = event.shiftKey && /^[A-Z0-9]$/.test(key);
  return `${control ? "Ctrl+" : ""}${shift ? "Shift+" : ""}${key}`;
}

/** Whether the focused control needs this key for itself. */
function isTaken(event: KeyboardEvent): boolean {
  const target = event.target as HTMLElement;
  if (document.querySelector("dialog[open]")) return true;
  if (target.matches("select, textarea, input:not([type=range], [type=checkbox])")) return true;
  if (target.matches("[type=range]")) return /^(Arrow|Home|End|Page)/.test(event.key);
  return target.matches("button, a, input, summary") && [" ", "Enter"].includes(event.key);
}

export function listenToKeys(handle: (name: string, repeated: boolean) => boolean, pan: (on: boolean) => void): void {
  addEventListener("keydown", (event) => {
    if (isTaken(event) || (event.altKey && event.key.startsWith("Arrow"))) return;
    if (event.key === " ") pan(true);
    if (event.key === " " || handle(nameOf(event), event.repeat)) event.preventDefault();
  });
  addEventListener("keyup", (event) => {
    if (event.key === " ") pan(false);
    if (event.key === "Alt") event.preventDefault(); // it would open the browser's menu after erasing
  });
  addEventListener("blur", () => pan(false));
  // A control that keeps the focus after a click would take the next Space or Enter.
  addEventListener("click", (event) => {
    const control = (event.target as Element).closest<HTMLElement>("button, summary, [type=range], [type=checkbox]");
    if (event.detail > 0 || control?.matches("[type=checkbox]:hover")) control?.blur();
  });
}
