/** Her colours, for as long as the tab is open. They follow her to the next slide, but its glass has another white. */
import { type Colours, TRUE_COLOURS } from "../slide/colours";

interface Remembered {
  colours: Colours;
  slideId?: number;
}

export class ColourMemory {
  constructor(
    private readonly storage: Pick<Storage, "getItem" | "setItem">,
    private readonly key: string,
  ) {}

  /** A reader's slide has no id. */
  recall(slideId?: number): Colours {
    const last: Remembered | null = JSON.parse(this.storage.getItem(this.key) ?? "null");
    if (!last) return TRUE_COLOURS;
    const isSameSlide = slideId !== undefined && slideId === last.slideId;
    return isSameSlide ? last.colours : { ...last.colours, white: null };
  }

  remember(colours: Colours, slideId?: number): void {
    this.storage.setItem(this.key, JSON.stringify({ colours, slideId }));
  }
}
