import { expect, test } from "vitest";
import { nameOf } from "../src/shared/keys";

test.each([
  ["German Shift+2", { code: "Digit2", key: '"', shiftKey: true }, "Shift+2"],
  ["French 1", { code: "Digit1", key: "&" }, "1"],
  ["German Ctrl+Z", { code: "KeyY", key: "z", ctrlKey: true }, "Ctrl+Z"],
  ["German [", { code: "Digit8", key: "[", ctrlKey: true, altKey: true }, "["],
  ["German ?", { code: "Minus", key: "?", shiftKey: true }, "?"],
  ["Caps Lock", { code: "KeyB", key: "B" }, "B"],
  ["Mac redo", { code: "KeyZ", key: "z", metaKey: true, shiftKey: true }, "Ctrl+Shift+Z"],
])("%s", (_name, event, expected) => {
  expect(nameOf(event as KeyboardEvent)).toBe(expected);
});
