/** The form that says what each of the files' classes is, and so how its shapes look. */
import { type Appearance, MEASUREMENT_COLOUR, REJECTED_COLOUR, REVIEWED_COLOUR } from "../shared/slide/styles";

const ALL_OTHERS = "*";
const UNDECIDED_COLOURS = ["#00e5ff", "#ffeb00", "#7cff4f", "#ff9500", "#3d7bff", "#ffffff"];
const SPECIAL: Record<string, Appearance> = {
  background: { colour: REVIEWED_COLOUR, width: 1.5, dash: [9, 6] },
  reviewed: { colour: REVIEWED_COLOUR, width: 1.5, dash: [9, 6] },
  rejected: { colour: REJECTED_COLOUR, width: 1.5 },
  ignore: { colour: REJECTED_COLOUR, width: 1, dash: [2, 5] },
};

export class Meanings {
  private readonly choices: HTMLSelectElement[];
  private readonly appearances = new Map<string, Appearance | null>();

  constructor(
    form: HTMLFormElement,
    private readonly classes: { name: string; colour: string }[],
    onChange: () => void,
  ) {
    this.choices = [...form.querySelectorAll<HTMLSelectElement>("select[data-key]")];
    form.addEventListener("change", () => {
      this.update();
      onChange();
    });
    this.update();
  }

  get chosen(): Record<string, string> {
    return Object.fromEntries(this.choices.map(({ dataset, value }) => [dataset.key, value]));
  }

  /** Null for a class that the import leaves out. */
  appearanceOf(key: string): Appearance | null {
    if (!key) return { colour: MEASUREMENT_COLOUR, width: 2 }; // a measurement has no class to map
    return this.appearances.get(this.appearances.has(key) ? key : ALL_OTHERS) ?? null;
  }

  private update(): void {
    this.choices.forEach((choice, index) => {
      const appearance = this.chosenAppearance(choice, index);
      this.appearances.set(choice.dataset.key ?? "", appearance);
      const swatch = choice.parentElement?.querySelector<HTMLElement>(".swatch");
      if (swatch) swatch.style.background = appearance?.colour ?? "none";
    });
  }

  private chosenAppearance({ value, dataset }: HTMLSelectElement, index: number): Appearance | null {
    const colour = this.classes.find(({ name }) => name === value)?.colour;
    if (colour) return { colour, width: 2, fill: 0.2 };
    if (value) return SPECIAL[value] ?? null;
    return {
      colour: dataset.colour || (UNDECIDED_COLOURS[index % UNDECIDED_COLOURS.length] ?? ""),
      width: 2,
      dash: [6, 4],
    };
  }
}
