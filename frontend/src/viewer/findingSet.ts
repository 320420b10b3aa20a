/** One prediction's findings as this tab knows them: where every one of them is, and the outlines of some. */
import LRUCache from "ol/structs/LRUCache";
import { ApiError, api, headers } from "../shared/api";
import type { Finding, Page, Prediction } from "../shared/apiTypes";
import type { Box } from "../shared/geometry";
import { stageOf } from "./overlay";

const MARK_BYTES = 32;
const MARKS_IN_A_TASK = 20_000;
const MARKS_TIMEOUT_MS = 120_000;
const IDS_IN_A_REQUEST = 300;
const OUTLINES_KEPT = 10_000;

/** A finding without its outline. */
export interface Mark {
  id: number;
  box: Box;
  score: number;
  faint: boolean;
}

export class FindingSet {
  /** Most confident first. Replaced, never changed. */
  marks: Mark[] = [];
  onChange: () => void = () => {};
  private readonly outlines = new LRUCache<Finding>(OUTLINES_KEPT);
  private stage = "";
  private loading: Promise<void> | null = null;

  constructor(public prediction: Prediction) {}

  /** Fetch the marks that `prediction` has gained. */
  async catchUp(): Promise<void> {
    while (this.stage !== stageOf(this.prediction)) {
      this.loading ??= this.load(this.prediction).finally(() => {
        this.loading = null;
      });
      await this.loading;
    }
  }

  outlineOf({ id }: Mark): Finding | undefined {
    return this.outlines.containsKey(String(id)) ? this.outlines.get(String(id)) : undefined;
  }

  async fetchOutlines(marks: Mark[]): Promise<void> {
    const waiting = marks.filter((mark) => !this.outlineOf(mark)).map(({ id }) => id);
    while (waiting.length) {
      const ids = new Set(waiting.splice(0, IDS_IN_A_REQUEST));
      const query = `page_size=${ids.size}&${[...ids].map((id) => `id=${id}`).join("&")}`;
      const page = await api<Page<Finding>>("GET", `${this.url}findings/?${query}`);
      for (const finding of page.results) {
        ids.delete(finding.id);
        if (!this.outlines.containsKey(String(finding.id))) this.outlines.set(String(finding.id), finding);
      }
      // The missing findings were deleted with their class. Keeping their marks would request them for ever.
      if (ids.size) this.marks = this.marks.filter(({ id }) => !ids.has(id));
    }
    while (this.outlines.canExpireCache()) this.outlines.pop();
    this.onChange();
  }

  private get url(): string {
    return `/api/predictions/${this.prediction.id}/`;
  }

  private async load(prediction: Prediction): Promise<void> {
    // All anew at the end, so that the finished picture never depends on the order in which regions were stored.
    const known = prediction.call ? [] : this.marks;
    const after = known.reduce((last, { id }) => Math.max(last, id), 0);
    const fresh = await fetchMarks(`${this.url}marks/?after=${after}`);
    this.marks = known.length ? known.concat(fresh).sort((a, b) => b.score - a.score) : fresh;
    this.stage = stageOf(prediction);
    this.onChange();
  }
}

async function fetchMarks(url: string): Promise<Mark[]> {
  const unreachable = () => Promise.reject(new ApiError(0, null));
  const options = { headers: headers(), signal: AbortSignal.timeout(MARKS_TIMEOUT_MS) };
  const response = await fetch(url, options).catch(unreachable);
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => null));
  if (response.headers.get("Content-Type") !== "application/octet-stream") return unreachable(); // a proxy's own page
  const data = new DataView(await response.arrayBuffer().catch(unreachable));
  const float = (at: number) => data.getFloat32(at, true);
  const marks: Mark[] = [];
  for (let at = 0; at < data.byteLength; at += MARK_BYTES) {
    if (marks.length % MARKS_IN_A_TASK === MARKS_IN_A_TASK - 1) await new Promise((resolve) => setTimeout(resolve));
    marks.push({
      id: data.getUint32(at, true) + data.getUint32(at + 4, true) * 2 ** 32,
      box: [float(at + 8), float(at + 12), float(at + 16), float(at + 20)],
      score: float(at + 24),
      faint: data.getUint32(at + 28, true) !== 0,
    });
  }
  return marks;
}
