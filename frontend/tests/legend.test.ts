import { expect, test } from "vitest";
import { Classes } from "../src/shared/drawing/classes";
import { MODEL_COLOUR } from "../src/shared/slide/styles";
import { Legend } from "../src/viewer/legend";
import { inksFor, splitMaps, TileMixer } from "../src/viewer/overlayTile";

const TINEA = { id: 1, name: "tinea", colour: "#ffeb00", is_target: true };
const SERUM = { id: 2, name: "serum", colour: "#ff9500", is_target: false };
const NAIL = { id: 3, name: "nail", colour: "#ff9500", is_target: false };
const DEBRIS = { id: 4, name: "debris", colour: "#1c1c1c", is_target: false };
const MAPS = { id: 1, class_ids: [1, 2, 3], map_only_ids: [2, 3], class_scores: {} };

function open(prediction = MAPS, projectId = 7, stored = new Map<string, string>()) {
  const storage = { getItem: (key) => stored.get(key) ?? null, setItem: (key, value) => void stored.set(key, value) };
  const classes = new Classes([TINEA, SERUM, NAIL, DEBRIS], storage);
  const legend = new Legend(projectId, classes, storage);
  legend.show(prediction);
  return { legend, classes, stored };
}

const names = (legend: Legend) => legend.entries.map(({ name }) => name);
const hiddenNames = (legend: Legend) => legend.entries.filter(({ isHidden }) => isHidden).map(({ name }) => name);

test("it lists what the version has learnt or found, under today's names", () => {
  const { legend, classes } = open();
  expect(names(legend)).toEqual(["tinea", "serum", "nail"]);
  legend.include(new Set([DEBRIS.id]));
  classes.update([{ ...TINEA, name: "fungus" }, NAIL, DEBRIS]);
  expect(names(legend)).toEqual(["fungus", "nail", "debris"]);
  legend.show({ ...MAPS, id: 2, class_scores: { positive: 0.9 } });
  expect(names(legend)).toEqual([]);
});

test("a sole target has the model's colour, and one among several types its own", () => {
  expect(open().legend.colourOf(TINEA.id)).toBe(MODEL_COLOUR);
  expect(open({ ...MAPS, map_only_ids: [] }).legend.colourOf(TINEA.id)).toBe(TINEA.colour);
});

test("hidden classes are remembered for the project, and for no other", () => {
  const { legend, stored } = open();
  for (const id of [TINEA.id, SERUM.id, TINEA.id]) legend.toggle(id);
  expect(hiddenNames(open(MAPS, 7, stored).legend)).toEqual(["serum"]);
  expect(hiddenNames(open(MAPS, 8, stored).legend)).toEqual([]);
  legend.showAll();
  expect(hiddenNames(open(MAPS, 7, stored).legend)).toEqual([]);
});

test("a poll that brings nothing new tells nobody", () => {
  const { legend } = open();
  let changes = 0;
  legend.onChange(() => changes++);
  legend.show({ ...MAPS });
  legend.toggle(SERUM.id);
  expect(changes).toBe(1);
});

test("a target lies on top of stronger tissue, and a hidden class uncovers what is below", () => {
  const { legend } = open();
  const maps = [
    [140, 100, 0, 0],
    [255, 200, 130, 120],
    [0, 255, 0, 0],
  ];
  function drawn() {
    const inks = inksFor(MAPS.class_ids, legend.entries);
    const mixer = new TileMixer(4, 0.5);
    for (const ink of inks) mixer.add(new Uint8ClampedArray(maps[ink.index].flatMap((v) => [v, v, v, 255])), ink);
    return Array.from(mixer.pixels, (pixel) => inks.find((ink) => ink.pixel === pixel)?.classId);
  }
  expect(drawn()).toEqual([TINEA.id, NAIL.id, SERUM.id, undefined]);
  legend.toggle(TINEA.id);
  legend.toggle(NAIL.id);
  expect(drawn()).toEqual([SERUM.id, SERUM.id, SERUM.id, undefined]);
});

test("a tile's answer is split into one picture for each map", () => {
  const answer = Uint8Array.from([2, 0, 0, 0, 7, 8, 0, 0, 0, 0, 1, 0, 0, 0, 9]);
  expect(splitMaps(answer.buffer).map((picture) => [...new Uint8Array(picture)])).toEqual([[7, 8], [], [9]]);
});
