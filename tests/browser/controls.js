// Runs in the page. Finds its controls as a user would see them, and knows nothing about any one page.
window.controls = {
  /** One visible control of each kind. The rows of a list have the same kinds. */
  find() {
    for (const folded of document.querySelectorAll("details")) folded.open = true;
    const within = document.querySelector("dialog[open]") ?? document;
    const found = new Map();
    for (const control of within.querySelectorAll("button, [type=checkbox], .tile")) {
      const kind = this.kindOf(control);
      if (control.checkVisibility({ visibilityProperty: true }) && !control.disabled && !found.has(kind)) {
        found.set(kind, control);
      }
    }
    return found;
  },

  kindOf(control) {
    const form = control.form;
    const place = control.closest(".ol-control")
      ? "map"
      : (form?.dataset.api ?? form?.getAttribute("action") ?? location.pathname);
    const isInLongList = control.parentElement.id && control.parentElement.childElementCount > 5;
    const name = control.matches(".tile")
      ? "tile"
      : control.id || (isInLongList && control.parentElement.id) || control.name || control.textContent.trim();
    return `${place} ${name}`.replace(/[\w-]{30,}|\d+/g, "N").replace(/\s+/g, " ");
  },

  /** Fills in the control's form, and returns what is needed to click it. */
  prepare(kind) {
    const control = this.find().get(kind);
    // A case or a tile takes no answer before she can have seen it.
    if (!control || control.matches("button[aria-disabled=true]") || document.querySelector(".tile[aria-busy=true]")) {
      return null;
    }
    const form = control.type === "submit" ? control.form : null;
    for (const field of form?.elements ?? []) this.fill(field, form);
    control.scrollIntoView({ block: "nearest" });
    if (this.isCovered(control)) control.scrollIntoView({ block: "center" });
    const { x, y, width, height } = control.getBoundingClientRect();
    const posts = Boolean(form && (form.dataset.api || form.getAttribute("method") === "post"));
    return { x: x + width / 2, y: y + height / 2, posts };
  },

  /** As by the panel of the selected shapes, which sticks to the bottom of the side panel. */
  isCovered(control) {
    const { x, y, width, height } = control.getBoundingClientRect();
    return !control.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  },

  fill(field, form) {
    if (field.type === "checkbox" || field.type === "radio") {
      field.checked ||= field.required || field.name === form.dataset.needs;
    } else if (field.type === "file" && !field.dataset.filled) {
      field.dataset.filled = "true";
      const files = new DataTransfer();
      files.items.add(new File(["case,A,B\n1,yes,no\n"], "twice.csv"));
      field.files = files.files;
      field.dispatchEvent(new Event("change"));
    } else if (field.required && !field.value && field.type !== "file") {
      if (field.options) field.selectedIndex = field.options.length - 1;
      else field.value = { number: field.min || "1", email: "twice@example.org" }[field.type] ?? "Twice";
    }
  },
};
