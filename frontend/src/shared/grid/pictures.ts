/** Knows whose pictures have been shown. A tile without one takes no answer, as she cannot have judged it. */
import { counted } from "../dom";

const RETRY_MS = 2000;

export class Pictures {
  private readonly loaded = new Set<string>();

  /** Marks the tile as busy until its picture is there, and asks again for one that fails. */
  watch(tile: HTMLElement, key: string): void {
    tile.ariaBusy = String(!this.loaded.has(key));
    const picture = tile.querySelector("img");
    if (!picture) return;
    picture.onload = () => {
      this.loaded.add(key);
      tile.ariaBusy = "false";
    };
    picture.onerror = () => {
      setTimeout(() => picture.isConnected && picture.setAttribute("src", picture.src), RETRY_MS);
    };
  }

  /** Why these take no answer, or nothing if they do. */
  objection(keys: string[]): string {
    const missing = keys.filter((key) => !this.loaded.has(key)).length;
    if (!missing) return "";
    if (keys.length === 1) return "Nothing was stored, because the picture has not loaded yet.";
    return `Nothing was stored. You have not seen ${counted(missing, "picture")} of those that are selected.`;
  }
}
