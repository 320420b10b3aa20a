/** The selected shape: its class, author and history, and the way back for deleted shapes. */
import { api } from "../api";
import type { Page, Shape } from "../apiTypes";
import { button, byId, capitalised, counted, element } from "../dom";
import type { Geometry } from "../geometry";
import { isArea, sizeOf } from "../slide/clipping";
import { linesOf, toMap } from "../slide/frame";
import type { Classes } from "./classes";
import { showDialog, toast } from "./messages";
import type { ShapeLayer } from "./shapeLayer";
import { type Shapes, stateOf } from "./shapes";

const MOST_DELETED_SHOWN = 100;

export class SelectionPanel {
  private readonly classChoice = byId<HTMLSelectElement>("selection-class");
  private readonly planeChoice = byId<HTMLSelectElement>("selection-plane");

  constructor(
    private readonly shapes: Shapes,
    private readonly layer: ShapeLayer,
    private readonly classes: Classes,
    private readonly mpp: number | null,
    private readonly histories: string,
  ) {
    layer.onSelect = () => this.show();
    byId("delete-shape").onclick = () => this.remove();
    byId("show-history").onclick = () => void this.showHistory();
    byId("show-deleted").onclick = () =>
      this.showRevisions("Deleted shapes", this.deleted().slice(0, MOST_DELETED_SHOWN));
    this.classChoice.onchange = () => {
      this.reclassify(Number(this.classChoice.value));
      this.classChoice.blur();
    };
    const planes = Array.from({ length: layer.focus.count }, (_, at) => new Option(`On plane ${at + 1}`, String(at)));
    this.planeChoice.append(new Option("On all planes", ""), ...planes);
    this.planeChoice.onchange = () => {
      const { value } = this.planeChoice;
      if (layer.selected) shapes.update(layer.selected, { plane: value ? Number(value) : null });
      this.planeChoice.blur();
    };
  }

  remove(): void {
    const shape = this.layer.selected;
    if (!shape) return;
    this.shapes.update(shape, { deleted: true });
    toast(`Deleted one ${this.classes.describe(shape)}. Undo brings it back.`);
  }

  reclassify(classId: number): void {
    const shape = this.layer.selected;
    if (!shape || shape.kind === "reviewed" || shape.class_id === classId) return;
    this.shapes.update(shape, { class_id: classId });
    toast(`The selected shape is now ${this.classes.get(classId)?.name}.`);
  }

  private deleted(): Shape[] {
    const gone = [...this.shapes.all.values()].filter((shape) => shape.deleted);
    return gone.sort((a, b) => Date.parse(b.edited_at) - Date.parse(a.edited_at));
  }

  private show(): void {
    const shape = this.layer.selected;
    const deleted = this.deleted().length;
    byId("show-deleted").hidden = deleted === 0;
    byId("show-deleted").textContent = `${counted(deleted, "deleted shape")} …`;
    byId("selection").hidden = !shape;
    if (!shape) return;
    const size = isArea(shape.geometry) ? sizeOf(shape.geometry) * (this.mpp ?? 1) ** 2 : 0;
    const unit = this.mpp ? "µm²" : "px²";
    const area = size ? `, ${Math.round(size).toLocaleString("en")} ${unit}` : "";
    byId("selection-title").textContent = capitalised(this.classes.describe(shape)) + area;
    const from = shape.model_version ? ` from version ${shape.model_version}` : "";
    const changed = shape.editor !== shape.author ? `; changed by ${shape.editor}` : "";
    const by = shape.author ? ` by ${shape.author}` : "";
    byId("selection-about").textContent = `${capitalised(shape.origin)}${from}${by}${changed}.`;
    this.planeChoice.hidden = shape.kind === "reviewed" || this.layer.focus.count < 2;
    if (document.activeElement !== this.planeChoice) this.planeChoice.value = String(shape.plane ?? "");
    this.classChoice.hidden = shape.kind === "reviewed";
    if (document.activeElement === this.classChoice) return;
    const unnamed = shape.class_id === null ? [new Option("It is really …", "")] : [];
    this.classChoice.replaceChildren(...unnamed, ...this.classes.options());
    this.classChoice.value = String(shape.class_id ?? "");
  }

  private async showHistory(): Promise<void> {
    const url = `${this.histories}${this.layer.selected?.id}/history/`;
    const history = await api<Page<Shape>>("GET", url).catch(() => null);
    if (history) this.showRevisions("History of this shape", history.results);
    else toast("The history opens once the shape is saved.");
  }

  private showRevisions(title: string, revisions: Shape[]): void {
    const rows = revisions.map((revision) => {
      const now = this.shapes.all.get(revision.id) ?? revision;
      const restore = button("Restore", () => {
        this.shapes.update(now, { ...stateOf(revision), deleted: false });
        this.layer.select(revision.id);
        dialog.close();
      });
      const when = new Date(revision.edited_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
      const by = revision.editor ? ` by ${revision.editor}` : "";
      const text = `${capitalised(this.classes.describe(revision))}, ${verbFor(revision)}${by}`;
      const action = revision.version === now.version && !now.deleted ? "Current" : restore;
      const about = element("span", { className: "spacer" }, text, element("br"), element("small", {}, when));
      return element("div", { className: "row" }, preview(revision.geometry), about, action);
    });
    const dialog = showDialog(title, ...rows);
  }
}

function verbFor(revision: Shape): string {
  if (revision.deleted) return "deleted";
  return revision.version === 1 ? revision.origin : "changed";
}

function preview(geometry: Geometry): SVGElement {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const path = svg.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "path"));
  const [x0 = 0, y0 = 0, x1 = 0, y1 = 0] = toMap(geometry).getExtent();
  const rings = isArea(geometry) ? linesOf(geometry) : [];
  svg.setAttribute("class", "preview");
  svg.setAttribute("viewBox", `${x0 - 1} ${-y1 - 1} ${x1 - x0 + 2} ${y1 - y0 + 2}`);
  path.setAttribute("d", rings.map((ring) => `M${ring.join(" ")}Z`).join(""));
  return svg;
}
