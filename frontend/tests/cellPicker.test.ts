import { expect, test } from "vitest";
import { CellPicker } from "../src/viewer/queue/cellPicker";
import { howToCorrect, whatAcceptingStores } from "../src/viewer/queue/wording";
import { spot } from "./fakeQueue";
import { box, openViewer, RING, SCHIZONT } from "./viewerRig";

const point = (x: number) => ({ type: "Point" as const, coordinates: [x, 50] });
const GEOMETRIES = [point(10), point(22), box(40, 40, 80, 60)];
const SQUARE = spot(1, {
  kind: "cells",
  version: 3,
  proposals: GEOMETRIES.map((geometry) => ({ class_id: RING.id, score: 0.9, geometry })),
});

function inSquare() {
  const { shapes } = openViewer();
  const picker = new CellPicker(shapes);
  picker.show(SQUARE);
  return { picker, shapes };
}

test("a click picks the nearest proposal within reach, or the outline around it", () => {
  const { picker } = inSquare();
  const picked = [17, 60, 200].map((x) => {
    picker.pickAt([x, 50], 8);
    return picker.picked?.geometry;
  });
  expect(picked).toEqual([point(22), GEOMETRIES[2], undefined]);
});

test("a correction stores the picked cell once, and an undo proposes it again", () => {
  const { picker, shapes } = inSquare();
  picker.pickAt([10, 50], 8);
  picker.decide(SCHIZONT.id);
  picker.decide(null);
  picker.pickAt([10, 50], 8);
  picker.decide(null);
  const stored = { kind: "point", class_id: SCHIZONT.id, geometry: point(10), origin: "accepted", model_version: 3 };
  expect([...shapes.all.values()]).toMatchObject([stored]);
  expect(picker.open).toHaveLength(2);
  shapes.undo();
  expect(picker.open).toHaveLength(3);
});

test("stepping leaves out no cell after a correction, and goes round", () => {
  const { picker } = inSquare();
  picker.step(1);
  picker.decide(null);
  const visited = ([1, 1, 1, -1] as const).map((direction) => {
    picker.step(direction);
    return picker.picked?.geometry;
  });
  expect(visited).toEqual([GEOMETRIES[1], GEOMETRIES[2], GEOMETRIES[1], GEOMETRIES[2]]);
});

test("a pick outlives a fresh look at the square, but not the next square", () => {
  const { picker } = inSquare();
  picker.step(-1);
  picker.show(structuredClone({ ...SQUARE, proposals: SQUARE.proposals.slice(1) }));
  expect([picker.picked?.geometry, picker.used]).toEqual([GEOMETRIES[2], true]);
  picker.show({ ...SQUARE, id: 2 });
  expect([picker.picked, picker.used]).toEqual([null, false]);
  picker.show({ ...SQUARE, kind: "tissue" });
  picker.step(1);
  expect(picker.picked).toBeNull();
});

test("the card names all that Y stores in a square of cells or of tissue", () => {
  const nameOf = (id: number) => ["", "lymphocyte", "mitosis"][id] ?? "";
  const proposals = (...rows: [number, number][]) =>
    rows.map(([class_id, share]) => ({ class_id, share, score: 1, geometry: point(1) }));
  const cells = spot(1, { kind: "cells", proposals: proposals([2, 0], [1, 0], [1, 0]) });
  const tissue = spot(2, { kind: "tissue", proposals: proposals([1, 0.004], [2, 0.6]) });
  expect(whatAcceptingStores(cells, nameOf)).toContain("Y stores 2 × lymphocyte, 1 × mitosis, and marks");
  expect(whatAcceptingStores(tissue, nameOf)).toContain("areas: 60% mitosis, under 1% lymphocyte.");
  expect(whatAcceptingStores({ ...cells, proposals: [] }, nameOf)).toContain("proposes nothing more");
  expect(howToCorrect(cells, "mitosis")).toContain("Picked: mitosis.");
});
