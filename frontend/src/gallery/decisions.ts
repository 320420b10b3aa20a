/** A reviewer's decisions about trainees' work in the gallery, and undoing them. */
import type { DecisionResult, GalleryItem } from "../shared/apiTypes";
import type { Choice } from "./choices";
import { type ItemStore, inBatches } from "./itemStore";

export type Decision = "approve" | "return" | "delete";

/** What the server has stored of a decision that was made on this page. */
export interface Decided {
  outcome: string;
  /** The answer to which it was corrected. */
  answer?: string;
}

/** A shape or a label, as the server is told of it. */
export interface Subject {
  key: string;
  id: string | number;
  version?: number;
}

export interface Details {
  remark?: string;
  /** Approve it as this. */
  choice?: Choice;
}

const OUTCOMES = { approve: "Approved", return: "Returned", delete: "Deleted" };

function subjectOf({ key, label_id: labelId, version }: GalleryItem): Subject {
  return labelId ? { key, id: labelId } : { key, id: key.replace("shape-", ""), version: version ?? 0 };
}

export class Decisions {
  /** Called with the reason for each item that the server has left as it was. */
  onRefused: (reasonsByKey: Record<string, string>) => void = () => {};
  readonly decided = new Map<string, Decided>();

  constructor(
    private readonly items: ItemStore,
    private readonly post: (body: object) => Promise<DecisionResult>,
  ) {}

  isOpen(key: string): boolean {
    return this.items.stored(key).approval !== "approved" && !this.items.isGone(key);
  }

  /** The items as the page shows them now. A decision is about these, whatever is fetched before it is sent. */
  seen(keys: string[]): GalleryItem[] {
    return keys.flatMap((key) => this.items.get(key) ?? []);
  }

  /** Returns what `undo` takes. */
  async decide(seen: GalleryItem[], decision: Decision, details: Details = {}): Promise<Subject[]> {
    const stored = await this.send(seen.map(subjectOf), decision, details);
    const answer = details.choice?.name;
    for (const { key, label, provisional } of seen) {
      if (!stored.some((subject) => subject.key === key)) continue;
      const isCorrected = answer !== undefined && answer !== (label || provisional);
      this.decided.set(key, isCorrected ? { outcome: "Corrected", answer } : { outcome: OUTCOMES[decision] });
    }
    return stored;
  }

  async undo(subjects: Subject[]): Promise<void> {
    for (const { key } of await this.send(subjects, "reopen", {})) this.decided.delete(key);
  }

  /** Returns the subjects that were decided, each shape with its new version. */
  private async send(subjects: Subject[], decision: Decision | "reopen", details: Details): Promise<Subject[]> {
    const stored: Subject[] = [];
    const reasonsByKey: Record<string, string> = {};
    for (const batch of inBatches(subjects)) {
      const result = await this.post(bodyOf(batch, decision, details)).catch((error: Error) => error);
      for (const subject of batch) {
        const refusal = result instanceof Error ? result.message : reasonFor(subject, result);
        if (refusal) reasonsByKey[subject.key] = refusal;
        else stored.push({ ...subject, version: versionOf(subject, result as DecisionResult) });
      }
    }
    const keys = subjects.map(({ key }) => key);
    this.items.invalidate(keys);
    await this.items.load(keys).catch(() => {}); // the page asks again for those in view
    if (stored.length < subjects.length) this.onRefused(reasonsByKey);
    return stored;
  }
}

function bodyOf(subjects: Subject[], decision: string, { remark, choice }: Details): object {
  const shapes = subjects.filter(({ id }) => typeof id === "string");
  const labels = subjects.filter(({ id }) => typeof id === "number");
  return {
    decision,
    remark,
    shapes: shapes.map(({ id, version }) => ({ id, version, class_id: choice?.class_id ?? undefined })),
    labels: labels.map(({ id }) => ({ id, answer: choice?.name })),
  };
}

function reasonFor(subject: Subject, result: DecisionResult): string | undefined {
  return result.refused.find(({ id }) => id === String(subject.id))?.detail;
}

function versionOf(subject: Subject, result: DecisionResult): number | undefined {
  return result.shapes.find(({ id }) => id === subject.id)?.version;
}
