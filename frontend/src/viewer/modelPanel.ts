/** What the model says about this slide, the overlay's controls, and starting a round without leaving. */
import { api } from "../shared/api";
import type { Live, Prediction, Readiness } from "../shared/apiTypes";
import { byId, element, roughly } from "../shared/dom";
import { advise, toast } from "../shared/drawing/messages";
import type { Setup } from "../shared/setup";
import type { Overlay } from "./overlay";
import type { ReviewedView } from "./reviewedView";
import { onlyMaps } from "./shownClasses";
import { evidence, verdictOf } from "./verdict";
import type { VersionFlip } from "./versionFlip";

const STORAGE_KEY = "coverslip-opacity";
const EAGER_POLL_MS = 250;
const EAGER_SECONDS = 3;

export class ModelPanel {
  private live: Live | null = null;
  private eagerPoll = 0;
  private readonly opacity = byId<HTMLInputElement>("opacity");
  private readonly threshold = byId<HTMLInputElement>("threshold");
  private readonly labelsImages = "labelsImages" in byId("verdict").dataset;
  private readonly roundButtons = document.querySelectorAll<HTMLButtonElement>("button[data-preset]");

  constructor(
    private readonly setup: Setup,
    private readonly overlay: Overlay,
    private readonly versions: VersionFlip,
    private readonly others: { show(prediction: Prediction | null, threshold: number): void }[],
    private readonly reviewedView: ReviewedView,
    private readonly actions: { takeBrush(): void; saved(): Promise<boolean>; poll(): void },
  ) {
    this.opacity.value = localStorage.getItem(STORAGE_KEY) ?? this.opacity.value;
    this.opacity.oninput = () => this.applyControls();
    this.threshold.oninput = () => this.applyControls();
    versions.onChange = () => this.applyControls();
    for (const control of this.roundButtons) control.onclick = () => void this.startRound(control.dataset.preset ?? "");
    this.applyControls();
  }

  update(live: Live): void {
    const before = this.live;
    this.live = live;
    if (new URLSearchParams(location.search).has("remedy")) {
      history.replaceState(null, "", location.pathname + location.hash);
      this.explainProblem().catch(() => {});
    }
    if (before && live.overlay && live.overlay.id !== before.overlay?.id) {
      toast(`The overlay of version ${live.overlay.version} has arrived.`);
    }
    this.applyControls();
    byId("overlay-controls").hidden = !live.overlay;
    byId("overlay-controls").dataset.version = live.overlay?.call ? String(live.overlay.version) : "";
    for (const control of this.roundButtons)
      control.disabled = isTraining(live) && live.round?.followed_by?.preset === control.dataset.preset;
    replaceIfChanged(byId("verdict"), verdictOf(live, this.labelsImages));
    const hold = live.no_worker ? ["Work is on hold, because no worker is running on the server."] : [];
    const next = live.next_round ? [live.next_round] : [];
    const lines = [overlayState(live), roundState(live), next, hold].filter((line) => line.length);
    replaceIfChanged(
      byId("model-state"),
      lines.map((line) => element("span", {}, ...line)),
    );
    clearTimeout(this.eagerPoll);
    if (isOverlayNear(live)) this.eagerPoll = window.setTimeout(this.actions.poll, EAGER_POLL_MS);
  }

  private applyControls(): void {
    localStorage.setItem(STORAGE_KEY, this.opacity.value);
    byId("opacity-value").textContent = `${this.opacity.value}%`;
    byId("threshold-value").textContent = `${this.threshold.value}%`;
    this.overlay.layer.setOpacity(this.opacity.valueAsNumber / 100);
    const { prediction } = this.versions;
    byId("review-findings").hidden = this.labelsImages || (prediction !== null && onlyMaps(prediction));
    for (const display of [...this.others, this.overlay]) display.show(prediction, this.threshold.valueAsNumber / 100);
  }

  private async startRound(preset: string): Promise<void> {
    try {
      if (!(await this.actions.saved())) {
        toast("Your last edits are not saved yet, and the round would miss them.");
        return;
      }
      if (await this.explainProblem()) return;
      await api("POST", `/api/projects/${this.setup.projectId}/rounds/`, { preset });
      this.actions.poll();
    } catch (error) {
      advise((error as Error).message);
    }
  }

  /** Say what stands in the way of a round, with the remedy one click away. Returns whether anything does. */
  private async explainProblem(): Promise<boolean> {
    const { projectId } = this.setup;
    const url = `/api/projects/${projectId}/readiness/`;
    const { problems, made_at } = await api<Readiness>("GET", url);
    const [problem] = problems;
    if (!problem || made_at) return false; // one that was found a while ago may be gone
    const remedies: Record<string, () => void> = {};
    if (problem.remedy === "draw") remedies["Take the brush"] = this.actions.takeBrush;
    else if (problem.remedy === "scale")
      remedies["Enter pixel sizes"] = () => location.assign(`/projects/${projectId}/rounds/`);
    else if (problem.remedy === "review" && this.reviewedView.hasTargets) {
      // No button here marks a view: only the user can know whether every target in it is outlined.
      remedies["Take the brush"] = this.actions.takeBrush;
    } else if (problem.slide_id) {
      remedies["Open that slide"] = () => location.assign(`/slides/${problem.slide_id}/?remedy`);
    }
    advise(problem.message, remedies);
    return true;
  }
}

function replaceIfChanged(target: HTMLElement, content: (Node | string)[]): void {
  const fresh = element("div", {}, ...content);
  if (fresh.innerHTML !== target.innerHTML) target.replaceChildren(...fresh.childNodes);
}

function isTraining({ round }: Live): boolean {
  return ["queued", "running"].includes(round?.job.state ?? "");
}

/** Whether a new overlay is only moments away, so that the usual pause between polls would keep it waiting. */
function isOverlayNear({ round, newest_version, overlay, predicting, withheld }: Live): boolean {
  if (withheld) return false;
  if (predicting?.state === "running" && overlay?.version !== newest_version) return true;
  if (round?.job.state !== "running" || round.number === newest_version) return false;
  return (round.job.seconds_left ?? Infinity) <= EAGER_SECONDS;
}

function overlayState({ overlay, newest_version, withheld, predicting }: Live): string[] {
  if (!withheld && predicting && ["failed", "cancelled"].includes(predicting.state)) {
    return [`Version ${newest_version} did not finish this slide. ${predicting.cause || "It was cancelled."} `];
  }
  const coming = newest_version && newest_version !== overlay?.version && !withheld;
  const notes = coming ? [`Version ${newest_version} is on its way. `] : [];
  if (overlay && !overlay.promoted)
    notes.push(`This overlay is by version ${overlay.version}, which is not in use. ${evidence(overlay)} `);
  if (overlay && !overlay.call)
    notes.push(`It covers ${Math.floor((100 * overlay.regions_done) / overlay.regions)}% of the slide so far. `);
  return notes;
}

function roundState(live: Live): (Node | string)[] {
  if (!live.round) return [];
  const { id, number, job } = live.round;
  const link = element("a", { href: `/rounds/${id}/` }, `Round ${number}`);
  if (job.state === "failed") return [link, ` failed. ${job.cause}`];
  if (!isTraining(live)) return [link, job.state === "done" ? " is the latest." : " was cancelled."];
  const seconds = job.seconds_left ?? 0;
  const waiting = live.newest_version === number ? " is trained, and waits to be judged." : " is waiting its turn.";
  const working = `: ${job.message || "starting"}${seconds ? `, ${roughly(seconds)} left` : ""}.`;
  const text = job.state === "queued" ? waiting : working;
  const follower = live.round.followed_by ? ` A ${live.round.followed_by.preset} round will follow.` : "";
  return [link, text + follower, element("progress", { value: job.progress, ariaLabel: "Progress of the round" })];
}
