/**
 * A form that edits something stored. Its `data-seen` has the stored values as the API shows them, and goes along with
 * each change, so that the server can refuse one that would replace what a colleague has stored since.
 * A PATCH holds only the fields that she has changed.
 */
import { Idiomorph } from "idiomorph";

const SELECTOR = "form[data-seen]";
/** Sent to a form whose fields have been set to what is stored. */
export const SHOWS_STORED = "coverslip:shows-stored";

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;
type Entries = [name: string, value: string][];
/** A form's entries by the API's field. The controls `meanings.a` and `meanings.b` are one field. */
export type Values = Map<string, Entries>;

const editForms = new WeakMap<HTMLFormElement, EditForm>();

export function editFormOf(form: HTMLFormElement): EditForm | undefined {
  return editForms.get(form);
}

export function watchEditForms(): void {
  for (const form of document.querySelectorAll<HTMLFormElement>(SELECTOR)) editForms.set(form, new EditForm(form));
}

/** Brings every edit form up to date with a newer copy of the page. */
export function showStored(page: Document): void {
  const freshForms = [...page.querySelectorAll<HTMLFormElement>(SELECTOR)];
  for (const form of document.querySelectorAll<HTMLFormElement>(SELECTOR)) {
    const index = freshForms.findIndex((fresh) => fresh.dataset.api === form.dataset.api && fresh.id === form.id);
    const [fresh] = index < 0 ? [] : freshForms.splice(index, 1);
    if (fresh) editForms.get(form)?.showStored(fresh);
  }
}

export class EditForm {
  private seen: Record<string, unknown>;
  /** What the fields held when they last agreed with the server. */
  private unchanged: Values;
  /** The field in which she is still typing. */
  private typingIn = "";

  constructor(private readonly form: HTMLFormElement) {
    const pristine = form.cloneNode(true) as HTMLFormElement;
    pristine.reset(); // a browser may have filled in what was typed before a reload
    this.unchanged = valuesOf(pristine);
    this.seen = seenOf(form);
    form.addEventListener("input", (event) => {
      this.typingIn = fieldOf((event.target as Control).name);
    });
    form.addEventListener("submit", () => {
      this.typingIn = "";
    });
  }

  changes(): Values {
    const changes = differences(this.unchanged, valuesOf(this.form));
    changes.delete(this.typingIn);
    return changes;
  }

  /** Makes the form's data into the request for these changes. */
  prepare(data: FormData, changes: Values): void {
    if (this.form.dataset.api?.startsWith("PATCH")) {
      for (const name of new Set(data.keys())) {
        if (!changes.has(fieldOf(name))) data.delete(name);
      }
    }
    data.set("seen", JSON.stringify(this.seen));
  }

  markSaved(changes: Values): void {
    for (const [field, entries] of changes) this.unchanged.set(field, entries);
  }

  /** Takes refused changes back, unless she has changed them again. Returns the texts that she had typed. */
  takeBack(changes: Values): string[] {
    const changedAgain = differences(changes, valuesOf(this.form));
    const typed = [];
    for (const field of changes.keys()) {
      if (changedAgain.has(field)) continue;
      typed.push(
        ...this.controls(field)
          .filter(holdsText)
          .map(({ value }) => value),
      );
      this.fill(field, this.unchanged.get(field) ?? []);
    }
    this.form.dispatchEvent(new Event(SHOWS_STORED));
    return typed.filter(Boolean);
  }

  /** Takes over the stored values. A field with an unsaved change keeps it, and still counts as seen before. */
  showStored(fresh: HTMLFormElement): void {
    const stored = valuesOf(fresh);
    const unsaved = differences(this.unchanged, valuesOf(this.form));
    const seen = seenOf(fresh);
    const changedByOthers = differences(this.unchanged, stored);
    for (const field of unsaved.keys()) {
      if (!changedByOthers.has(field)) continue;
      seen[field] = this.seen[field];
      stored.set(field, this.unchanged.get(field) ?? []);
    }
    Idiomorph.morph(this.form, [...fresh.childNodes], {
      morphStyle: "innerHTML",
      ignoreActiveValue: unsaved.has(this.typingIn),
      callbacks: { beforeNodeRemoved: (node) => !(node instanceof Element && node.matches(".outcome")) },
    });
    for (const [field, entries] of new Map([...stored, ...unsaved])) this.fill(field, entries);
    this.unchanged = stored;
    this.seen = seen;
    this.form.dispatchEvent(new Event(SHOWS_STORED));
  }

  private controls(field: string): Control[] {
    return ([...this.form.elements] as Control[]).filter(({ name }) => fieldOf(name) === field);
  }

  private fill(field: string, entries: Entries): void {
    for (const control of this.controls(field)) {
      const values = entries.filter(([name]) => name === control.name).map(([, value]) => value);
      const [first] = values;
      if (isTickable(control)) control.checked = values.includes(control.value);
      else if (control.type !== "hidden" && first !== undefined && control.value !== first) control.value = first;
    }
  }
}

/** The fields whose entries differ, with those that they have afterwards. */
function differences(before: Values, after: Values): Values {
  const changed: Values = new Map();
  for (const field of new Set([...before.keys(), ...after.keys()])) {
    const entries = after.get(field) ?? [];
    if (JSON.stringify(entries) !== JSON.stringify(before.get(field) ?? [])) changed.set(field, entries);
  }
  return changed;
}

function valuesOf(form: HTMLFormElement): Values {
  const values: Values = new Map();
  for (const [name, value] of new FormData(form)) {
    const entries = values.get(fieldOf(name)) ?? [];
    entries.push([name, String(value)]);
    values.set(fieldOf(name), entries);
  }
  return values;
}

function seenOf(form: HTMLFormElement): Record<string, unknown> {
  return JSON.parse(form.dataset.seen ?? "{}");
}

function fieldOf(name: string): string {
  return name.split(".")[0] ?? "";
}

function isTickable(control: Control): control is HTMLInputElement {
  return control.type === "checkbox" || control.type === "radio";
}

function holdsText(control: Control): boolean {
  return ["text", "textarea", "number"].includes(control.type);
}
