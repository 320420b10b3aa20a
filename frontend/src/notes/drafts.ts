/** What she has typed but not sent. It is kept in the browser, so that a refresh or a closed tab loses nothing. */

export class Draft<Value> {
  private readonly key: string;

  constructor(name: string) {
    this.key = `coverslip-note-${document.body.dataset.user}-${name}`;
  }

  get value(): Value | null {
    return JSON.parse(localStorage.getItem(this.key) ?? "null");
  }

  set value(value: Value | null) {
    if (value === null) localStorage.removeItem(this.key);
    else localStorage.setItem(this.key, JSON.stringify(value));
  }
}
