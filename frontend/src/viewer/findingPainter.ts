/** Draws findings by how many are in view: outlines, then dots, then specks. Every finding shows at every zoom. */
import { asArray } from "ol/color";
import { buffer } from "ol/extent";
import type { SlideCanvas } from "../shared/drawing/slideCanvas";
import type { Box } from "../shared/geometry";
import { type Appearance, MODEL_COLOUR, SMALLEST_PX } from "../shared/slide/styles";
import type { FindingDecisions } from "./findingDecisions";
import type { FindingSet } from "./findingSet";
import type { Legend } from "./legend";
import type { Mark, MarkTable } from "./markTable";
import { pixelOf } from "./overlayTile";
import { Specks } from "./specks";

/** Where more than this are in view, only large ones get outlines, or cells of one kind would look like two kinds. */
const MOST_OUTLINES = 3000;
const LARGE_PX = 30;
/** Where more than this are in view, they are specks. */
const MOST_DOTS = 15_000;
/** In such a crowd, a class with no more than this in view keeps its dots, so that the rare ones can be found. */
const RARE = 1000;
const SPECK_PX = 2;
const ROWS_IN_A_STEP = 500;
const WIDTH_PX = 1.25;
const FAINT_DASH = [3, 5];
/** A finding that the live preview no longer shows. It still counts, so it must not disappear. */
const DROPPED: Appearance = { colour: "#b8b8b8", width: 1, hollow: true };

interface ClassLook {
  plain: Appearance;
  faint: Appearance;
  pixel: number;
  isTarget: boolean;
}

/** Paints one canvas. */
export class FindingPainter {
  private readonly looks = new Map<number, ClassLook>();

  constructor(
    private readonly canvas: SlideCanvas,
    private readonly marks: MarkTable,
    private readonly legend: Legend,
    private readonly decisions: FindingDecisions,
    private readonly isDropped: (mark: Mark) => boolean,
  ) {}

  /** `request` is told which outlines the picture needs. */
  *paint(rows: Uint32Array, set: FindingSet, request: (marks: Mark[]) => void): Generator<void> {
    const { canvas, marks, decisions } = this;
    const singles = rows.length > MOST_DOTS ? yield* this.paintCrowd(rows) : Array.from(rows);
    const outlined = new Set(this.largest(singles.filter((row) => marks.span(row) >= SMALLEST_PX * canvas.scale)));
    request([...outlined].map((row) => marks.at(row)));
    const isTarget = (row: number) => this.lookOf(marks.classId(row)).isTarget;
    const targetsLast = [...singles.filter((row) => !isTarget(row)), ...singles.filter(isTarget)];
    for (const row of targetsLast) {
      const mark = marks.at(row);
      const { plain, faint } = this.lookOf(mark.classId);
      const appearance = mark.faint ? faint : plain;
      const finding = outlined.has(row) && set.outlineOf(mark);
      if (this.isDropped(mark)) {
        canvas.dot(mark.box, DROPPED, () => !decisions.seemsDecided(mark));
      } else if (!finding) {
        canvas.dot(mark.box, appearance, () => !decisions.seemsDecided(mark));
      } else if (!decisions.isDecided(finding)) {
        canvas.draw(finding.geometry, mark.box, appearance);
        if (plain.diamond) canvas.dot(buffer([...finding.point, ...finding.point], 1) as Box, appearance);
      }
      yield;
    }
  }

  /** Paints the common classes as specks, and returns the rows of the rare ones. */
  private *paintCrowd(rows: Uint32Array): Generator<void, number[]> {
    const { canvas, marks } = this;
    const counts = new Map<number, number>();
    yield* inSteps(rows, (row) => counts.set(marks.classId(row), (counts.get(marks.classId(row)) ?? 0) + 1));
    const specks = new Specks(canvas.box, SPECK_PX * canvas.scale);
    const rare: number[] = [];
    yield* inSteps(rows, (row) => {
      const classId = marks.classId(row);
      const { pixel, isTarget } = this.lookOf(classId);
      if ((counts.get(classId) ?? 0) <= RARE) rare.push(row);
      else specks.add(marks.x(row), marks.y(row), marks.id(row), pixel, isTarget);
    });
    canvas.picture(new ImageData(new Uint8ClampedArray(specks.pixels.buffer), specks.columns), specks.box);
    return rare;
  }

  private largest(rows: number[]): number[] {
    if (rows.length <= MOST_OUTLINES) return rows;
    const large = rows.filter((row) => this.marks.span(row) >= LARGE_PX * this.canvas.scale);
    return large.sort((a, b) => this.marks.span(b) - this.marks.span(a)).slice(0, MOST_OUTLINES);
  }

  private lookOf(classId: number): ClassLook {
    let look = this.looks.get(classId);
    if (!look) {
      const colour = this.legend.colourOf(classId);
      // People's shapes have the same colours, but never a diamond.
      const plain = { colour, width: WIDTH_PX, diamond: colour !== MODEL_COLOUR };
      const pixel = pixelOf([...asArray(colour).slice(0, 3), 255]);
      const isTarget = this.legend.get(classId)?.isTarget ?? false;
      look = { plain, faint: { ...plain, dash: FAINT_DASH, hollow: true }, pixel, isTarget };
      this.looks.set(classId, look);
    }
    return look;
  }
}

function* inSteps(rows: Uint32Array, visit: (row: number) => void): Generator<void> {
  for (let start = 0; start < rows.length; start += ROWS_IN_A_STEP) {
    rows.subarray(start, start + ROWS_IN_A_STEP).forEach(visit);
    yield;
  }
}
