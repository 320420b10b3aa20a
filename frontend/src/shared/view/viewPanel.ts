/** The View panel's rotation and colours, and the buttons on the slide that say when they are changed. */
import { byId } from "../dom";
import type { Bindings } from "../keys";
import { type Colours, changesOf, TRUE_COLOURS } from "../slide/colours";
import { AS_SCANNED, mirrored, type Orientation, turnedBy } from "../slide/orientation";
import type { SlideMap } from "../slide/slideMap";
import { ColourMemory } from "./colourMemory";
import { GlassPicker } from "./glassPicker";

const SLIDERS = ["brightness", "contrast", "gamma"] as const;
const BUTTONS = { "turn-left": "<", "turn-right": ">", "flip-slide": "|" };

export class ViewPanel {
  /** They are no letters, because a project with many labels uses all of those. */
  readonly keys: Bindings = {
    "<": () => this.orient((now) => turnedBy(now, -90)),
    ">": () => this.orient((now) => turnedBy(now, 90)),
    "|": () => this.orient(mirrored),
  };
  private readonly panel = byId("view-panel");
  private readonly rotation = byId<HTMLInputElement>("rotation");
  private readonly whiteBalance = byId("white-balance");
  private readonly memory = new ColourMemory(sessionStorage, `colours-${document.body.dataset.user}`);
  private readonly picker = new GlassPicker(() => this.show());
  private slideMap: SlideMap | null = null;
  private slideId: number | undefined;

  constructor() {
    byId("show-view").onclick = () => this.open(Boolean(this.panel.hidden));
    byId("close-view").onclick = () => this.open(false);
    for (const [id, key] of Object.entries(BUTTONS)) byId(id).onclick = () => this.keys[key]?.();
    this.rotation.oninput = () => this.orient((now) => ({ ...now, degrees: this.rotation.valueAsNumber }));
    byId("slide-turned").onclick = () => this.orient(() => AS_SCANNED);
    for (const name of SLIDERS) {
      const slider = byId<HTMLInputElement>(name);
      slider.oninput = () => this.recolour({ [name]: slider.valueAsNumber });
    }
    this.whiteBalance.onclick = () => this.toggleWhiteBalance();
    byId("colours-changed").onclick = () => this.recolour(TRUE_COLOURS);
    addEventListener("keydown", ({ key }) => {
      if (key !== "Escape") return;
      if (this.picker.isPicking) this.picker.stop();
      else this.giveWay();
    });
    // A key may unfold a part of the side panel, which this one hides.
    const unfolded = ({ target }: Event) => (target as Element).matches("details[open]:not(#channels)");
    this.panel.parentElement?.addEventListener("toggle", (event) => unfolded(event) && this.giveWay(), true);
  }

  /** Gives it the slide that is in front. */
  control(slideMap: SlideMap, slideId?: number): void {
    this.slideMap = slideMap;
    this.slideId = slideId;
    slideMap.onOrient(() => this.show());
    slideMap.showColours(this.memory.recall(slideId));
    this.picker.stop();
  }

  /** Lets the side panel come back. */
  giveWay(): void {
    if (!this.panel.hidden && !document.querySelector("dialog[open]")) this.open(false);
  }

  private open(isOpen: boolean): void {
    const byKeyboard = document.activeElement?.matches(":focus-visible");
    this.panel.hidden = !isOpen;
    byId("show-view").ariaExpanded = String(isOpen);
    if (!isOpen) this.picker.stop();
    if (byKeyboard) byId(isOpen ? "close-view" : "show-view").focus();
  }

  private orient(change: (now: Orientation) => Orientation): void {
    this.slideMap?.orient(change(this.slideMap.orientation));
  }

  private recolour(change: Partial<Colours>): void {
    if (!this.slideMap) return;
    this.slideMap.showColours({ ...this.slideMap.colours, ...change });
    this.memory.remember(this.slideMap.colours, this.slideId);
    this.show();
  }

  private toggleWhiteBalance(): void {
    if (this.picker.isPicking) this.picker.stop();
    else if (this.slideMap?.colours.white) this.recolour({ white: null });
    else if (this.slideMap) this.picker.start(this.slideMap, (white) => this.recolour({ white }));
  }

  private show(): void {
    if (!this.slideMap) return;
    const { orientation, colours } = this.slideMap;
    // The slider's two ends are the same angle, and it stays at the one that she has dragged it to.
    if ((this.rotation.valueAsNumber - orientation.degrees) % 360) this.rotation.valueAsNumber = orientation.degrees;
    byId("rotation-value").textContent = `${orientation.degrees}°`;
    byId("flip-slide").ariaPressed = String(orientation.flipped);
    byId("slide-turned-text").textContent = wordsFor(orientation);
    byId("slide-turned").hidden = !wordsFor(orientation);
    for (const name of SLIDERS) {
      byId<HTMLInputElement>(name).valueAsNumber = colours[name];
      byId(`${name}-value`).textContent = String(colours[name]);
    }
    this.whiteBalance.ariaPressed = String(colours.white !== null || this.picker.isPicking);
    byId("colours-changed").hidden = !changesOf(colours).length;
  }
}

function wordsFor({ degrees, flipped }: Orientation): string {
  if (!flipped) return degrees ? `Turned ${degrees}°` : "";
  return degrees ? `Flipped, ${degrees}°` : "Flipped";
}
