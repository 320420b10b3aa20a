/** The sentence that says how far the match has come, and what to do next. */
import { normalised } from "../shared/slide/orientation";
import { Alignment, type Match, type PixelSizes } from "./match";

export const MATCH_BUTTON = ["Match a point", "Match a second point", "Match another point"];

export function whilePicking(clickedSpots: number): string {
  if (clickedSpots) return "Now click the same spot on the other slide.";
  return "Click a spot that you can find on both slides. Each moves by itself meanwhile.";
}

export function describeMatch(match: Match, pixelSizes: PixelSizes, linked: boolean): string {
  if (!match.points.length) return "Match a point, and the slides move together.";
  if (!linked) return "Each slide moves by itself. The match is kept.";
  const hasSizes = pixelSizes.every(Boolean);
  if (match.points.length === 1) {
    const gives = hasSizes ? "the rotation" : "the rotation and, as a pixel size is unknown, the scale";
    return `The slides move together. A second point, far from the first, gives ${gives}.`;
  }
  const alignment = new Alignment(match, pixelSizes);
  if (alignment.isDoubtful) {
    return "The two points lie much further apart on one slide. Check them and the pixel sizes, or match again.";
  }
  const { degrees } = normalised({ degrees: alignment.degrees, flipped: false });
  const turned = `The slides move together, turned by ${Math.abs(degrees).toFixed(0)}°.`;
  return `${turned} If they fit only along the line between the points, flip one.`;
}
