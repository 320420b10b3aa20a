/** The form that says what each of the files' classes is, and so how its shapes look. */
import { type Look, REJECTED_COLOUR, REVIEWED_COLOUR } from "../viewer/styles";

const ALL_OTHERS = "*";
const UNDECIDED_COLOURS = ["#00e5ff", "#ffeb00", "#7cff4f", "#ff9500", "#3d7bff", "#ffffff"];
const SPECIAL: Record<string, Look> = {
  background: { colour: REVIEWED_COLOUR, width: 1.5, dash: [9, 6] },
  reviewed: { colour: REVIEWED_COLOUR, width: 1.5, dash: [9, 6] },
  rejected: { colour: REJECTED_COLOUR, width: 1.5 },
  ignore: { colour: REJECTED_COLOUR, width: 1, dash: [2, 5] },
};

export class Meanings {
  private readonly choices: HTMLSelectElement[];
  private readonly looks = new Map<string, Look | null>();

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

  /** Null for what is left out. */
  lookOf(key: string): Look | null {
    return this.looks.get(this.looks.has(key) ? key : ALL_OTHERS) ?? null;
  }

  private update(): void {
    this.choices.forEach((choice, index) => {
      const look = this.look(choice, index);
      this.looks.set(choice.dataset.key ?? "", look);
      const swatch = choice.parentElement?.querySelector<HTMLElement>(".swatch");
      if (swatch) swatch.style.background = look?.colour ?? "none";
    });
  }

  private look({ value, dataset }: HTMLSelectElement, index: number): Look | null {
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
