/** One prediction's findings as this tab knows them: where every one of them is, and the outlines of some. */
import LRUCache from "ol/structs/LRUCache";
import { ApiError, api, headers } from "../shared/api";
import type { Finding, Page, Prediction } from "../shared/apiTypes";
import { type Mark, MarkTable } from "./markTable";

const MARKS_TIMEOUT_MS = 120_000;
const IDS_IN_A_REQUEST = 300;
const OUTLINES_KEPT = 15_000;

/** Changes whenever there is more of a prediction to show. */
export function stageOf(prediction: Prediction | null): string {
  if (!prediction) return "";
  return `${prediction.id}-${prediction.regions_done}-${prediction.call ? "done" : "partial"}`;
}

export class FindingSet {
  /** Most confident first. Classes that are shown by their map alone have none. */
  marks = new MarkTable();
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
      const { marks: known } = this;
      if (ids.size) this.marks = known.filter((row) => !ids.has(known.id(row)));
    }
    while (this.outlines.canExpireCache()) this.outlines.pop();
    this.onChange();
  }

  private get url(): string {
    return `/api/predictions/${this.prediction.id}/`;
  }

  private async load(prediction: Prediction): Promise<void> {
    // All anew at the end, so that the finished picture never depends on the order in which regions were stored.
    const known = prediction.call ? new MarkTable() : this.marks;
    const without = prediction.map_only_ids.map((id) => `&without=${id}`).join("");
    const fresh = await fetchMarks(`${this.url}marks/?with_class=true&after=${known.lastId}${without}`);
    this.marks = known.length ? known.merged(fresh) : fresh;
    this.stage = stageOf(prediction);
    this.onChange();
  }
}

async function fetchMarks(url: string): Promise<MarkTable> {
  const unreachable = () => Promise.reject(new ApiError(0, null));
  const options = { headers: headers(), signal: AbortSignal.timeout(MARKS_TIMEOUT_MS) };
  const response = await fetch(url, options).catch(unreachable);
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => null));
  if (response.headers.get("Content-Type") !== "application/octet-stream") return unreachable(); // a proxy's own page
  return new MarkTable(await response.arrayBuffer().catch(unreachable));
}
