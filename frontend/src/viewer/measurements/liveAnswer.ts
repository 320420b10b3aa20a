/** An answer from the server that is asked for again whenever what it rests on has changed. */
import { ApiError } from "../../shared/api";

/** A run of quick edits makes one request. */
const SETTLE_MS = 150;

export interface Question<T> {
  /** Questions with the same subject ask the same thing. An answer about another subject is never shown. */
  subject: string;
  ask(): Promise<T>;
}

export class LiveAnswer<T> {
  /** The last answer about the subject. It may be outdated: see `isCurrent`. */
  value: T | null = null;
  private question: Question<T> | null = null;
  private basis: string | null = null;
  private answeredOn: string | null = null;
  private failure: { basis: string; error: ApiError } | null = null;
  private isAsking = false;

  constructor(private readonly onChange: () => void) {}

  get isCurrent(): boolean {
    return this.value !== null && this.basis !== null && this.answeredOn === this.basis;
  }

  /** Why there is no current answer. It is empty if there is one, or none is wanted. */
  get status(): string {
    if (!this.question || this.isCurrent) return "";
    if (this.basis === null) return "Waiting for your edits to be saved …";
    if (this.failure?.basis === this.basis) return this.failure.error.message;
    return this.value ? "Updating …" : "Measuring …";
  }

  /** `basis` names the state of the slide. It is null while the server lacks some of her edits. */
  follow(question: Question<T> | null, basis: string | null): void {
    if (question?.subject !== this.question?.subject) {
      this.value = null;
      this.failure = null;
    }
    this.question = question;
    this.basis = basis;
    this.askSoon();
  }

  /** Asks again if the server could not be reached. A refusal would only be repeated. */
  retry(): void {
    const status = this.failure?.error.status;
    if (status === undefined || status === 400) return;
    this.failure = null;
    this.askSoon();
  }

  private get isDue(): boolean {
    return this.question !== null && this.basis !== null && !this.isCurrent && this.failure?.basis !== this.basis;
  }

  private askSoon(): void {
    if (this.isAsking || !this.isDue) return;
    this.isAsking = true;
    setTimeout(async () => {
      await this.ask().finally(() => {
        this.isAsking = false;
      });
      this.askSoon();
      this.onChange();
    }, SETTLE_MS);
  }

  private async ask(): Promise<void> {
    const { question, basis } = this;
    if (!question || basis === null || !this.isDue) return;
    try {
      const value = await question.ask();
      if (question.subject !== this.question?.subject) return;
      this.value = value;
      this.answeredOn = basis;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (question.subject === this.question?.subject) this.failure = { basis, error };
    }
  }
}
