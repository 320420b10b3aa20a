/** The menus that choose what the gallery shows. The page's address follows them. */
import { titleOf } from "./choices";

export class Filters {
  onChange: () => void = () => {};
  private readonly menus = [...document.querySelectorAll<HTMLSelectElement>("select[data-filter]")];

  constructor(private readonly content: string) {
    const address = new URLSearchParams(location.search);
    for (const option of document.querySelectorAll<HTMLOptionElement>("#name option:not([value=''])")) {
      option.text = titleOf(option.value);
    }
    for (const menu of this.menus) {
      const wanted = address.get(menu.id);
      const isOffered = [...menu.options].some((option) => option.value === wanted);
      // An author without any work must give an empty page, and not everybody's work.
      if (wanted && !isOffered && menu.id === "author") menu.add(new Option("Nothing by this author", wanted));
      if (wanted && (isOffered || menu.id === "author")) menu.value = wanted;
      menu.onchange = () => this.onChange();
    }
  }

  value(id: string): string {
    return this.menus.find((menu) => menu.id === id)?.value ?? "";
  }

  query(): URLSearchParams {
    const chosen = this.menus.filter((menu) => menu.value).map((menu) => [menu.id, menu.value]);
    return new URLSearchParams(this.content === "labelling" ? chosen : [["of", this.content], ...chosen]);
  }
}
