/** The list of classes, and which one she draws with. */
import { byId, element } from "../shared/dom";
import type { ShapeClass, ShapeState } from "./types";

const REMEMBERED = "coverslip-class";

export class Classes {
  list: ShapeClass[] = [];
  onPick: (picked: ShapeClass) => void = () => {};
  onEdited: () => void = () => {};
  private activeId = Number(sessionStorage.getItem(REMEMBERED));

  constructor(list: ShapeClass[]) {
    this.update(list);
  }

  get active(): ShapeClass {
    return (this.get(this.activeId) ?? this.list.find((each) => each.is_target) ?? this.list[0]) as ShapeClass;
  }

  get(id: number | null): ShapeClass | undefined {
    return this.list.find((each) => each.id === id);
  }

  describe({ kind, class_id }: ShapeState): string {
    return kind === "reviewed" ? "reviewed region" : (this.get(class_id)?.name ?? "rejected finding");
  }

  activate({ id }: ShapeClass): void {
    this.activeId = id;
    sessionStorage.setItem(REMEMBERED, String(id));
    for (const row of byId("classes").querySelectorAll("button")) row.ariaPressed = String(row.value === String(id));
  }

  update(list: ShapeClass[]): void {
    if (JSON.stringify(list) === JSON.stringify(this.list)) return;
    this.list = list;
    byId("classes").replaceChildren(...list.map((each) => this.row(each)));
    this.activate(this.active);
    this.onEdited();
  }

  options(wanted: (each: ShapeClass) => boolean = () => true): HTMLOptionElement[] {
    return this.list.filter(wanted).map((each) => new Option(each.name, String(each.id)));
  }

  private row(each: ShapeClass): HTMLButtonElement {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = each.colour;
    const name = element("span", { className: each.is_target ? "name target" : "name" }, each.name);
    const key = each.key ? [element("kbd", {}, each.key.replace("Shift+", "⇧"))] : [];
    const title = each.is_target ? "A target: the model learns to find it" : "";
    return element("button", { value: String(each.id), title, onclick: () => this.onPick(each) }, swatch, name, ...key);
  }
}
