/** The list of classes, and the selected one, which new shapes get. */

import type { ShapeClass, ShapeState } from "../apiTypes";
import { byId, element } from "../dom";

const STORAGE_KEY = "coverslip-class";

export class Classes {
  list: ShapeClass[] = [];
  onPick: (picked: ShapeClass) => void = () => {};
  onEdited: () => void = () => {};
  private activeId = Number(sessionStorage.getItem(STORAGE_KEY));

  constructor(list: ShapeClass[]) {
    this.update(list);
  }

  get active(): ShapeClass {
    const firstTarget = this.list.find((shapeClass) => shapeClass.is_target);
    return (this.get(this.activeId) ?? firstTarget ?? this.list[0]) as ShapeClass;
  }

  get(id: number | null): ShapeClass | undefined {
    return this.list.find((shapeClass) => shapeClass.id === id);
  }

  describe({ kind, class_id }: ShapeState): string {
    return kind === "reviewed" ? "reviewed region" : (this.get(class_id)?.name ?? "rejected finding");
  }

  activate({ id }: ShapeClass): void {
    this.activeId = id;
    sessionStorage.setItem(STORAGE_KEY, String(id));
    for (const row of byId("classes").querySelectorAll("button")) row.ariaPressed = String(row.value === String(id));
  }

  update(list: ShapeClass[]): void {
    if (JSON.stringify(list) === JSON.stringify(this.list)) return;
    this.list = list;
    byId("classes").replaceChildren(...list.map((shapeClass) => this.row(shapeClass)));
    this.activate(this.active);
    this.onEdited();
  }

  options(wanted: (shapeClass: ShapeClass) => boolean = () => true): HTMLOptionElement[] {
    return this.list.filter(wanted).map((shapeClass) => new Option(shapeClass.name, String(shapeClass.id)));
  }

  private row(shapeClass: ShapeClass): HTMLButtonElement {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = shapeClass.colour;
    const name = element("span", { className: shapeClass.is_target ? "name target" : "name" }, shapeClass.name);
    const key = shapeClass.key ? [element("kbd", {}, shapeClass.key.replace("Shift+", "⇧"))] : [];
    const title = shapeClass.is_target ? "A target: the model learns to find it" : "";
    return element(
      "button",
      { value: String(shapeClass.id), title, onclick: () => this.onPick(shapeClass) },
      swatch,
      name,
      ...key,
    );
  }
}
