/** The legend as buttons that hide and show classes, and the name of the class under the pointer. */
import type MapBrowserEvent from "ol/MapBrowserEvent";
import type { Pixel } from "ol/pixel";
import { byId, element } from "../shared/dom";
import type { XY } from "../shared/geometry";
import { flip } from "../shared/slide/frame";
import type { SlideMap } from "../shared/slide/slideMap";
import type { Legend, LegendEntry } from "./legend";

/** The model's class at a place of the slide, which is at this pixel of the screen. */
type ClassFinder = (point: XY, pixel: Pixel) => number | undefined;

export class LegendPanel {
  private readonly list = byId("legend");
  private readonly showAll = byId("show-all-classes");
  private readonly underPointer = byId("under-pointer");

  constructor(
    private readonly legend: Legend,
    { map }: SlideMap,
    classAt: ClassFinder,
  ) {
    legend.onChange(() => this.show());
    this.showAll.onclick = () => {
      const byKeyboard = this.showAll.matches(":focus-visible");
      legend.showAll();
      if (byKeyboard) this.list.querySelector("button")?.focus();
    };
    const nameAt = ({ coordinate, pixel, dragging }: MapBrowserEvent) => {
      if (!dragging) this.name(legend.entries.length > 1 ? classAt(flip(coordinate), pixel) : undefined);
    };
    map.on("pointermove", nameAt);
    map.on("click", nameAt); // a finger does not hover
    map.on("movestart", () => this.name(undefined));
    map.getViewport()?.addEventListener("mouseleave", () => this.name(undefined));
  }

  private name(classId: number | undefined): void {
    const entry = this.legend.get(classId ?? null);
    this.underPointer.textContent = entry ? `Model: ${entry.name}` : "";
  }

  /** Buttons are kept while the classes stay the same, so that the keyboard's focus stays too. */
  private show(): void {
    const { entries } = this.legend;
    const listed = JSON.stringify(entries.map((entry) => ({ ...entry, isHidden: undefined })));
    if (this.list.dataset.listed !== listed) {
      this.list.dataset.listed = listed;
      this.list.replaceChildren(...entries.map((entry) => this.button(entry)));
    }
    this.list.hidden = !entries.length;
    for (const button of this.list.querySelectorAll("button")) {
      button.ariaPressed = String(!this.legend.isHidden(Number(button.value)));
    }
    const hiddenCount = entries.filter((entry) => entry.isHidden).length;
    this.showAll.hidden = !hiddenCount;
    this.showAll.textContent = `Show all (${hiddenCount} hidden)`;
    this.name(undefined);
  }

  private button({ id, name, colour, isTarget }: LegendEntry): HTMLButtonElement {
    const swatch = element("span", { className: "swatch" });
    swatch.style.setProperty("--colour", colour);
    const label = element("span", { className: isTarget ? "name target" : "name" }, name);
    const onclick = () => this.legend.toggle(id);
    const button = element("button", { value: String(id), title: "Hide or show this class", onclick }, swatch, label);
    button.toggleAttribute("data-repeatable");
    return button;
  }
}
