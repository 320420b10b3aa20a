/** Writes the resolution into a PNG, which a browser cannot do. */
import { MM_IN_AN_INCH } from "./figure";

const SIGNATURE_BYTES = 8;
/** A chunk's length, type and checksum. */
const FRAME_BYTES = 12;
const PER_METRE = 1;
/** Safari writes a resolution of its own into both. */
const REPLACED = ["pHYs", "eXIf"];

export function withResolution(png: ArrayBuffer, dpi: number): Blob {
  const numbers = new DataView(png);
  const parts = [png.slice(0, SIGNATURE_BYTES)];
  for (let at = SIGNATURE_BYTES; at < png.byteLength; ) {
    const end = at + FRAME_BYTES + numbers.getUint32(at);
    const type = new TextDecoder().decode(png.slice(at + 4, at + 8));
    if (!REPLACED.includes(type)) parts.push(png.slice(at, end));
    if (type === "IHDR") parts.push(resolutionChunk(dpi));
    at = end;
  }
  return new Blob(parts, { type: "image/png" });
}

function resolutionChunk(dpi: number): ArrayBuffer {
  const pixelsInAMetre = Math.round((1000 * dpi) / MM_IN_AN_INCH);
  const chunk = new Uint8Array(FRAME_BYTES + 9);
  const numbers = new DataView(chunk.buffer);
  numbers.setUint32(0, 9);
  chunk.set(new TextEncoder().encode("pHYs"), 4);
  numbers.setUint32(8, pixelsInAMetre);
  numbers.setUint32(12, pixelsInAMetre);
  numbers.setUint8(16, PER_METRE);
  numbers.setUint32(17, crc32(chunk.subarray(4, 17)));
  return chunk.buffer;
}

function crc32(bytes: Uint8Array): number {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ 0xedb88320 : crc >>> 1;
  }
  return ~crc >>> 0;
}
