/** The server's side of the click tool. */
import { api } from "../../api";
import type { ClickedOutline, OutlineReadiness } from "../../apiTypes";
import type { Box, ShownView } from "../../geometry";

export interface Prompts {
  points: { x: number; y: number; inside: boolean }[];
  box: Box | null;
}

export interface OutlineServer {
  prepare(view: ShownView): Promise<OutlineReadiness>;
  outline(view: ShownView, classId: number, prompts: Prompts): Promise<ClickedOutline>;
}

/** `root` is the address of a slide or of a blind layer. */
export function outlineServer(root: string): OutlineServer {
  return {
    prepare: (view) => api("POST", `${root}outline/prepare/`, { view }),
    outline: (view, class_id, prompts) => api("POST", `${root}outline/`, { view, class_id, ...prompts }),
  };
}
