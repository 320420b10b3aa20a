import { expect, test } from "vitest";
import type { ShownChannel } from "../src/shared/apiTypes";
import { ChannelWindows } from "../src/shared/channels/channelWindows";

const DAPI: ShownChannel = {
  key: "DAPI (uint16)",
  name: "DAPI",
  low: 100,
  high: 1600,
  colour: "#0000ff",
  shown: true,
  is_integer: true,
  chosen: false,
  outside: false,
  own_low: 90,
  own_high: 700,
};
const FITC: ShownChannel = { ...DAPI, key: "FITC (uint16)", name: "FITC", colour: "#00ff00" };

/** Opens one slide after another in the same tab. */
function tab() {
  const stored = new Map<string, string>();
  const storage = { getItem: (key: string) => stored.get(key) ?? null, setItem: stored.set.bind(stored) };
  return (...channels: ShownChannel[]) => new ChannelWindows(channels, storage, "windows");
}

test("a change follows her to the next slide with that channel, until she resets it", () => {
  const open = tab();
  const first = open(DAPI, FITC);
  first.change(DAPI, { high: 800 });
  first.change(FITC, { shown: false });
  const next = open(FITC, DAPI);
  expect([next.parameter, next.isChanged]).toEqual(["off,100_800_0000ff", true]);
  next.reset();
  expect([open(DAPI).parameter, open(DAPI).isChanged]).toEqual(["100_1600_0000ff", false]);
});

test("a slide outside the project's window neither takes her changes nor passes its own on", () => {
  const open = tab();
  open(DAPI).change(DAPI, { high: 800 });
  const offset = { ...DAPI, outside: true, low: 33000, high: 36000 };
  const windows = open(offset);
  expect(windows.parameter).toBe("33000_36000_0000ff");
  windows.change(offset, { high: 35000 });
  expect([windows.parameter, open(DAPI).parameter]).toEqual(["33000_35000_0000ff", "100_800_0000ff"]);
});

test("the ends never cross, and an emptied field changes nothing", () => {
  const windows = tab()(DAPI);
  windows.change(DAPI, { low: 2000 });
  expect(windows.parameter).toBe("2000_2001_0000ff");
  windows.change(DAPI, { high: 50 });
  windows.change(DAPI, { low: Number.NaN });
  expect(windows.parameter).toBe("49_50_0000ff");
});

test("fitting to the slide keeps her colour", () => {
  const windows = tab()(DAPI);
  windows.change(DAPI, { colour: "#00ffff" });
  windows.fitToSlide();
  expect(windows.parameter).toBe("90_700_00ffff");
});
