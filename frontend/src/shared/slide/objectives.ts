/** Buttons for the magnifications that pathologists know from the microscope. */
import Control from "ol/control/Control";
import { button, element } from "../dom";

const POWERS = [4, 10, 20, 40];

export function objectives(turnTo: (power: number) => void): Control {
  const buttons = POWERS.map((power) => button(`${power}×`, () => turnTo(power)));
  const properties = { className: "objectives ol-control", role: "group", ariaLabel: "Magnification" };
  return new Control({ element: element("div", properties, ...buttons) });
}
