import type { Geometry, XY } from "../../geometry";
import type { SlideMap } from "../../slide/slideMap";
import type { Editor, Mode } from "../editor";

export interface Pointer {
  /** In level-0 pixels. */
  at: XY;
  /** In screen pixels, from the map's corner. */
  pixel: number[];
  mode: Mode;
  byFinger?: boolean;
}

export interface Tool {
  /** Whether it has a round tip whose size can be set. */
  sized?: boolean;
  setSelected?(selected: boolean): void;
  down?(pointer: Pointer): void;
  drag?(pointer: Pointer): void;
  up?(pointer: Pointer): void;
  hover?(pointer: Pointer): void;
  /** Take back the current press alone. Without this, `end(false)` does it. */
  cancelPress?(): void;
  /** Returns whether the key meant something to it. */
  key?(key: string): boolean;
  /** Called on a change of tool and on Escape. With `keep`, what is half drawn is finished rather than dropped. */
  end(keep: boolean): void;
}

export interface ToolContext {
  slideMap: SlideMap;
  editor: Editor;
  /** The tip's radius in screen pixels. */
  radius(): number;
  /** Show what is being drawn. */
  sketch(geometry: Geometry | null, mode?: Mode): void;
}

export function distance(a: number[], b: number[]): number {
  return Math.hypot((a[0] ?? 0) - (b[0] ?? 0), (a[1] ?? 0) - (b[1] ?? 0));
}
