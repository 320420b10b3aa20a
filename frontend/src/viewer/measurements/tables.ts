/** A measurement as the words and rows that the panel shows. */
import type { Measurement } from "../../shared/apiTypes";
import { figure } from "../../shared/drawing/sizes";

type MeasuredClass = Measurement["classes"][number];

const UNDEFINED = "–";

export interface Row {
  name: string;
  colour: string;
  cells: string[];
}

export interface Table {
  heads: string[];
  rows: Row[];
}

export function sizeText({ size, length_unit: unit }: Measurement): string {
  if (!size || size.area === null || size.length === null || size.width === null) return "";
  return `Area ${figure(size.area)} ${unit}², length ${figure(size.length)} ${unit}, width ${figure(size.width)} ${unit}`;
}

export function tissueText({ tissue_area, region_area, area_unit }: Measurement): string {
  if (tissue_area === null) return region_area === null ? "" : `Area ${figure(region_area)} ${area_unit}`;
  const of = region_area === null ? "" : ` of ${figure(region_area)}`;
  return `Tissue ${figure(tissue_area)}${of} ${area_unit}`;
}

/** One table of counts and one of areas. */
export function tablesOf(measurement: Measurement): Table[] {
  const tables = [countTable(measurement), areaTable(measurement)];
  return tables.filter(({ rows }) => rows.length > 0);
}

function areaTable({ classes, area_unit, complete }: Measurement): Table {
  const withArea = classes.filter(({ area }) => area !== null);
  const rows = withArea.map((measured) => {
    const cells = [plain(measured.area), percent(measured.share)];
    return rowOf(measured, cells, complete);
  });
  return { heads: complete ? ["Class", area_unit, "Of tissue"] : ["Class", `Drawn ${area_unit}`], rows };
}

function countTable({ classes, density_unit, complete, count, density }: Measurement): Table {
  const counted = classes.filter((measured) => measured.count !== null);
  const rows = counted.map((measured) => {
    const cells = [plain(measured.count), plain(measured.density), percent(measured.fraction)];
    return rowOf(measured, cells, complete);
  });
  const types = counted.filter(({ fraction }) => fraction !== null);
  // Objects about whose type people are evenly split are in the total alone.
  const disputed = types.reduce((rest, type) => rest - (type.count ?? 0), count ?? 0);
  if (types.length && disputed > 0) rows.push({ name: "Disputed", colour: "", cells: [plain(disputed), "", ""] });
  if (types.length > 1) rows.push({ name: "All", colour: "", cells: [plain(count), plain(density), ""] });
  return { heads: complete ? ["Type", "Count", density_unit, "Of all"] : ["Type", "Drawn"], rows };
}

/** Of a class that is not known in full there is only the first figure, which is what people have drawn. */
function rowOf({ name, colour, complete }: MeasuredClass, cells: string[], anyIsComplete: boolean): Row {
  if (!anyIsComplete) return { name, colour, cells: cells.slice(0, 1) };
  return { name: complete ? name : `${name} (drawn)`, colour, cells };
}

function plain(value: number | null): string {
  return value === null ? UNDEFINED : figure(value);
}

export function percent(share: number | null): string {
  if (share === null) return UNDEFINED;
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}
