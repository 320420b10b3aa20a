/** The field in which a note or a reply is written or changed. */
import { ApiError } from "../shared/api";
import { button, element } from "../shared/dom";
import type { Discussion } from "./discussion";
import { Draft } from "./drafts";
import { MentionPicker } from "./mentionPicker";

const MAX_LENGTH = 4000;

interface Typed {
  text: string;
  /** Null until she has ticked or unticked the box herself. */
  isQuestion: boolean | null;
}

export interface ComposerOptions {
  /** Under which what she types is kept. */
  draft: string;
  label: string;
  action: string;
  text?: string;
  mayAsk?: boolean;
  /** If it fails, the text stays in the field. */
  send(text: string, isQuestion: boolean): void | Promise<void>;
  cancel?(): void;
}

export class Composer {
  readonly element = element("form", { className: "note-composer stack tight" });
  private readonly field = element("textarea", { required: true, rows: 1 });
  private readonly question = element("input", { type: "checkbox" });
  private readonly problem = element("p", { className: "notice bad", role: "alert", hidden: true });
  private readonly picker: MentionPicker;
  private readonly draft: Draft<Typed>;
  private isQuestion: boolean | null = null;

  constructor(
    discussion: Discussion,
    private readonly options: ComposerOptions,
  ) {
    const { field, question } = this;
    this.picker = new MentionPicker(field, () => discussion.colleagues());
    this.draft = new Draft(options.draft);
    field.value = this.draft.value?.text ?? options.text ?? "";
    this.isQuestion = this.draft.value?.isQuestion ?? null;
    field.ariaLabel = options.label;
    field.placeholder = options.label;
    field.onfocus = async () => {
      const hasTeam = (await discussion.colleagues()).length > 0;
      if (hasTeam) field.placeholder = `${options.label}. @ mentions a colleague.`;
    };
    field.oninput = () => this.remember();
    field.onkeydown = (event) => this.press(event);
    question.onchange = () => {
      this.isQuestion = question.checked;
      this.remember();
      this.focus();
    };
    this.element.onsubmit = (event) => {
      event.preventDefault();
      void this.send();
    };
    this.element.append(field, this.picker.element, this.problem, this.controls());
    this.showQuestion();
  }

  get hasText(): boolean {
    return this.field.value.trim() !== "";
  }

  focus(): void {
    this.field.focus();
  }

  private controls(): HTMLElement {
    const { action, mayAsk, cancel } = this.options;
    const row = element("div", { className: "row note-controls" });
    row.onmousedown = (event) => event.preventDefault(); // or the list of names would close, and move the buttons
    const title = "It is listed among the open questions until somebody resolves it";
    if (mayAsk) row.append(element("label", { className: "choice", title }, this.question, "Question"));
    row.append(element("span", { className: "spacer" }));
    if (cancel) {
      const discard = button("Discard", () => {
        this.clear();
        cancel();
      });
      discard.className = "quiet";
      row.append(discard);
    }
    row.append(element("button", { className: "primary", title: "Ctrl+Enter" }, action));
    return row;
  }

  private press(event: KeyboardEvent): void {
    if (event.isComposing) return;
    const sends = event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (!sends && !this.picker.takeKey(event)) return;
    event.preventDefault();
    event.stopPropagation();
    if (sends) void this.send();
  }

  private async send(): Promise<void> {
    const { field } = this;
    if (!this.hasText || field.readOnly) return;
    // `maxLength` would cut off a pasted text without a word.
    if (field.value.length > MAX_LENGTH) {
      this.showProblem(`A note can have ${MAX_LENGTH} characters, and this has ${field.value.length}.`);
      return;
    }
    field.readOnly = true;
    try {
      await this.options.send(field.value.trim(), this.question.checked);
      this.clear();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.showProblem(error.message);
    } finally {
      field.readOnly = false;
    }
  }

  private remember(): void {
    this.draft.value = this.hasText ? { text: this.field.value, isQuestion: this.isQuestion } : null;
    this.showQuestion();
  }

  private showQuestion(): void {
    this.question.checked = this.isQuestion ?? this.field.value.includes("?");
  }

  private showProblem(text: string): void {
    this.problem.textContent = text;
    this.problem.hidden = !text;
  }

  private clear(): void {
    this.field.value = "";
    this.isQuestion = null;
    this.picker.close();
    this.remember();
    this.showProblem("");
  }
}
