import { MarkTable } from "../src/viewer/markTable";

interface Row {
  id: number;
  score?: number;
  class_id?: number;
  box?: number[];
}

/** A table from the bytes that the server would send for these findings. */
export function tableOf(rows: Row[]): MarkTable {
  const bytes = new DataView(new ArrayBuffer(36 * rows.length));
  rows.forEach(({ id, score = 1, class_id = 1, box = [0, 0, 0, 0] }, row) => {
    bytes.setBigUint64(36 * row, BigInt(id), true);
    for (const [place, value] of [...box, score].entries()) bytes.setFloat32(36 * row + 8 + 4 * place, value, true);
    bytes.setUint32(36 * row + 32, class_id, true);
  });
  return new MarkTable(bytes.buffer);
}
