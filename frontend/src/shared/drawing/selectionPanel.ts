/** The selected shapes: their class, the author and history of a single one, and the way back for deleted shapes. */
import { api } from "../api";
import type { Page, Shape } from "../apiTypes";
import { button, byId, capitalised, counted, element } from "../dom";
import type { SlideInfo } from "../geometry";
import { type Classes, takesClass } from "./classes";
import { classOptions } from "./classList";
import { groupsOf } from "./list/listing";
import { showDialog, toast } from "./messages";
import { originOf, type Selection, titleOf } from "./selection";
import { shapePreview } from "./shapePreview";
import { type Shapes, stateOf } from "./shapes";
import { isMeasurement } from "./sizes";

const MOST_DELETED_SHOWN = 100;

export class SelectionPanel {
  private readonly classChoice = byId<HTMLSelectElement>("selection-class");
  private readonly planeChoice = byId<HTMLSelectElement>("selection-plane");
  private readonly nameField = byId<HTMLInputElement>("selection-name");
  /** The shape whose name is in the field. */
  private named: string | undefined;
  /** Thousands may be selected, so they are counted again only when they have changed. */
  private counted: Shape[] = [];

  constructor(
    private readonly shapes: Shapes,
    private readonly selection: Selection,
    private readonly classes: Classes,
    private readonly slide: SlideInfo,
    private readonly histories: string,
  ) {}

  listen(): void {
    const { selection } = this;
    selection.onChange(() => this.show());
    this.classes.onEdited(() => {
      this.counted = [];
      this.show();
    });
    byId("merge-shapes").onclick = () => selection.merge();
    byId("delete-shape").onclick = () => selection.remove();
    byId("show-history").onclick = () => void this.showHistory();
    byId("show-deleted").onclick = () =>
      this.showRevisions("Deleted shapes", this.deleted().slice(0, MOST_DELETED_SHOWN));
    this.classChoice.onchange = () => {
      const { value } = this.classChoice;
      this.classChoice.blur(); // while it has the focus, it is not brought up to date
      selection.reclassify(Number(value));
      this.counted = [];
      this.show();
    };
    this.nameField.onchange = () => this.saveName();
    this.nameField.onkeydown = ({ key }) => {
      if (key === "Escape") this.nameField.value = selection.shape?.name ?? "";
      if (key === "Escape" || key === "Enter") this.nameField.blur();
    };
    const planes = Array.from({ length: this.slide.planes }, (_, at) => new Option(`On plane ${at + 1}`, String(at)));
    this.planeChoice.append(new Option("On all planes", ""), ...planes);
    this.planeChoice.onchange = () => {
      const { value } = this.planeChoice;
      this.planeChoice.blur();
      if (selection.shape) this.shapes.update(selection.shape, { plane: value ? Number(value) : null });
    };
  }

  /** By the id, because a click on the slide may select another shape before the field reports its change. */
  private saveName(): void {
    const shape = this.shapes.all.get(this.named ?? "");
    const name = this.nameField.value.trim();
    if (shape && !shape.deleted && shape.name !== name) this.shapes.update(shape, { name });
  }

  private showName(shape: Shape | undefined): void {
    const isTyping = document.activeElement === this.nameField;
    if (isTyping && shape?.id === this.named) return;
    if (isTyping) this.nameField.blur();
    this.named = shape?.id;
    this.nameField.hidden = !shape || !isMeasurement(shape);
    this.nameField.value = shape?.name ?? "";
  }

  private deleted(): Shape[] {
    return [...this.shapes.deleted.values()].sort((a, b) => Date.parse(b.edited_at) - Date.parse(a.edited_at));
  }

  private show(): void {
    const shape = this.selection.shape;
    this.showName(shape);
    const deleted = this.shapes.deleted.size;
    byId("show-deleted").hidden = deleted === 0;
    byId("show-deleted").textContent = `${counted(deleted, "deleted shape")} …`;
    const { all } = this.selection;
    byId("selection").hidden = !all.length;
    byId("show-history").hidden = !shape;
    byId("merge-shapes").hidden = all.length < 2;
    if (shape) this.showOne(shape);
    else if (all.length && all !== this.counted) this.showSeveral(all);
  }

  private showOne(shape: Shape): void {
    const isLocked = this.shapes.whyLocked(shape.id) !== "";
    byId("selection-title").textContent = titleOf(shape, this.classes, this.slide);
    byId("selection-about").textContent = this.selection.about + (isLocked ? " A trainee cannot change it." : "");
    this.planeChoice.hidden = !takesClass(shape) || this.slide.planes < 2;
    if (document.activeElement !== this.planeChoice) this.planeChoice.value = String(shape.plane ?? "");
    this.setLocked(isLocked);
    this.classChoice.hidden = !takesClass(shape);
    // In a tie no class is shown as chosen, so that she can give any of them.
    this.showClass(shape.tied ? null : shape.class_id, "It is really …");
  }

  private showSeveral(shapes: Shape[]): void {
    this.counted = shapes;
    const groups = groupsOf(shapes, "class", this.classes);
    const counts = groups.map(({ name, members }) => `${name}: ${members.length.toLocaleString("en")}`);
    byId("selection-title").textContent = `${counted(shapes.length, "shape")} selected`;
    byId("selection-about").textContent = counts.join(" · ");
    this.planeChoice.hidden = true;
    this.setLocked(shapes.every(({ id }) => this.shapes.whyLocked(id)));
    this.classChoice.hidden = !shapes.some(takesClass);
    this.showClass(null, "Class …");
  }

  private setLocked(isLocked: boolean): void {
    const buttons = [byId<HTMLButtonElement>("delete-shape"), byId<HTMLButtonElement>("merge-shapes")];
    for (const control of [this.classChoice, this.planeChoice, this.nameField, ...buttons]) control.disabled = isLocked;
  }

  private showClass(classId: number | null, prompt: string): void {
    if (document.activeElement === this.classChoice) return;
    const unnamed = classId === null ? [new Option(prompt, "")] : [];
    this.classChoice.replaceChildren(...unnamed, ...classOptions(this.classes.list));
    this.classChoice.value = String(classId ?? "");
  }

  private async showHistory(): Promise<void> {
    const url = `${this.histories}${this.selection.shape?.id}/history/`;
    const history = await api<Page<Shape>>("GET", url).catch(() => null);
    if (history) this.showRevisions("History of this shape", history.results);
    else toast("The history opens once the shape is saved.");
  }

  private showRevisions(title: string, revisions: Shape[]): void {
    const rows = revisions.map((revision) => {
      const now = this.shapes.all.get(revision.id) ?? revision;
      const restore = button("Restore", () => {
        if (this.shapes.update(now, { ...stateOf(revision), deleted: false })) this.selection.follow(revision.id);
        dialog.close();
      });
      const when = new Date(revision.edited_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
      const by = revision.editor ? ` by ${revision.editor}` : "";
      const text = `${capitalised(this.classes.describe(revision))}, ${verbFor(revision)}${by}`;
      const action = revision.version === now.version && !now.deleted ? "Current" : restore;
      const about = element("span", { className: "spacer" }, text, element("br"), element("small", {}, when));
      return element("div", { className: "row" }, shapePreview(revision.geometry), about, action);
    });
    const dialog = showDialog(title, ...rows);
  }
}

function verbFor(revision: Shape): string {
  if (revision.deleted) return "deleted";
  if (revision.outlined_in_bulk) return "outlined automatically";
  return revision.version === 1 ? originOf(revision) : "changed";
}
