/** The classes on the page: as buttons in the side panel, and as the options of a menu. */
import type { ShapeClass } from "../apiTypes";
import { byId, element } from "../dom";
import type { Classes } from "./classes";

export function showClassList(classes: Classes, pick: (picked: ShapeClass) => void): void {
  const list = byId("classes");
  const markActive = () => {
    for (const row of list.querySelectorAll("button"))
      row.ariaPressed = String(row.value === String(classes.active.id));
  };
  const show = () => {
    // Where all classes are targets, as among the labels of images, none is singled out.
    const allAreTargets = classes.list.every((shapeClass) => shapeClass.is_target);
    const buttons = classes.list.map((shapeClass) =>
      classButton(shapeClass, shapeClass.is_target && !allAreTargets, () => pick(shapeClass)),
    );
    list.replaceChildren(...buttons);
    markActive();
  };
  classes.onActivate = markActive;
  classes.onEdited(show);
  show();
}

export function classOptions(list: ShapeClass[]): HTMLOptionElement[] {
  return list.map((shapeClass) => new Option(shapeClass.name, String(shapeClass.id)));
}

function classButton(shapeClass: ShapeClass, standsOut: boolean, onclick: () => void): HTMLButtonElement {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = shapeClass.colour;
  const name = element("span", { className: standsOut ? "name target" : "name" }, shapeClass.name);
  const key = shapeClass.key ? [element("kbd", {}, shapeClass.key.replace("Shift+", "⇧"))] : [];
  const title = standsOut ? "A target: it counts towards a positive call" : "";
  return element("button", { value: String(shapeClass.id), title, onclick }, swatch, name, ...key);
}
