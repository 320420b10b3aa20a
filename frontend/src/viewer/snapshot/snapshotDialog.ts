/** The dialogue that previews a snapshot of the view, and saves it. */
import { api } from "../../shared/api";
import { byId, element, showNotice } from "../../shared/dom";
import type { Drawing } from "../../shared/drawing/drawing";
import { toast } from "../../shared/drawing/messages";
import { changesOf } from "../../shared/slide/colours";
import { Figure, type FrozenView, MOST_MEGAPIXELS } from "./figure";
import { paintScaleBar, withLegend } from "./lettering";
import { modelChoices, type ShownModel } from "./modelChoices";
import { withResolution } from "./png";
import { shapeChoices } from "./shapeChoices";
import { type Choice, type Key, Sheet } from "./sheet";
import { channelChoices, paintSlide } from "./slidePicture";

const PREVIEW_PX = 900;
/** Enlarging by less than this cannot be seen. */
const FINEST_SHARP_SCALE = 0.95;
/** The browser may ask her where to save it, and needs the picture until then. */
const DOWNLOAD_KEPT_MS = 600_000;

export class SnapshotDialog {
  private readonly dialog = byId<HTMLDialogElement>("snapshot");
  private readonly width = byId<HTMLInputElement>("snapshot-width");
  private readonly dpi = byId<HTMLInputElement>("snapshot-dpi");
  private readonly saveButton = byId<HTMLButtonElement>("save-snapshot");
  private readonly progress = byId<HTMLProgressElement>("snapshot-progress");
  private readonly preview = byId("snapshot-preview");
  private choices = new Map<HTMLInputElement, Choice>();
  private view: FrozenView | null = null;
  private painting = new AbortController();

  constructor(
    private readonly slideId: number,
    private readonly drawing: Drawing,
    private readonly model: ShownModel,
  ) {
    byId("open-snapshot").onclick = () => this.open();
    byId("snapshot-options").oninput = () => void this.update();
    this.saveButton.onclick = () => void this.save();
    this.dialog.onclose = () => this.painting.abort();
  }

  private open(): void {
    const { slideMap, channels } = this.drawing;
    const { centre, scale, size, orientation, colours } = slideMap;
    this.view = { centre, size: [size[0] * scale, size[1] * scale], orientation };
    this.choices = new Map();
    const offered = [
      ...channelChoices(channels.shown),
      ...modelChoices(this.model, slideMap),
      ...shapeChoices(this.drawing),
    ];
    for (const choice of offered) {
      this.choices.set(element("input", { type: "checkbox", name: "layer", checked: choice.isShown }), choice);
    }
    const rows = [...this.choices].map(([box, { label }]) => element("label", { className: "choice" }, box, label));
    byId("snapshot-layers").replaceChildren(...(rows.length ? [element("h3", {}, "Show"), ...rows] : []));
    const changes = changesOf(colours).join(", ");
    byId("snapshot-changes").textContent =
      changes && `Its colours are changed, which a caption should say: ${changes}.`;
    this.preview.replaceChildren();
    this.dialog.showModal();
    void this.update();
  }

  /** Throws what is wrong with the size. */
  private get figure(): Figure {
    const { width, dpi } = this;
    if (!width.validity.valid) throw new Error(`Enter a width from ${width.min} to ${width.max} mm.`);
    if (!dpi.validity.valid) throw new Error(`Enter a whole number of dots per inch, from ${dpi.min} to ${dpi.max}.`);
    const aspect = Number(byId<HTMLSelectElement>("snapshot-format").value) || undefined;
    const figure = new Figure(this.view as FrozenView, {
      widthMm: width.valueAsNumber,
      dpi: dpi.valueAsNumber,
      aspect,
    });
    if (figure.megapixels <= MOST_MEGAPIXELS) return figure;
    const size = `That would be ${Math.ceil(figure.megapixels)} megapixels, and the limit is ${MOST_MEGAPIXELS}.`;
    throw new Error(`${size} Choose a smaller width or fewer dots per inch.`);
  }

  private async update(): Promise<void> {
    byId("snapshot-pixels").textContent = "";
    showNotice("snapshot-note");
    await this.attempt(async (signal) => {
      const { figure } = this;
      byId("snapshot-pixels").textContent = `${figure.width} × ${figure.height} pixels, without the legend`;
      showNotice("snapshot-note", enlargementOf(figure));
      this.preview.replaceChildren(await this.paint(new Sheet(figure.preview(PREVIEW_PX), signal)));
    });
  }

  private async save(): Promise<void> {
    await this.attempt(async (signal) => {
      const { figure } = this;
      this.saveButton.disabled = true;
      Object.assign(this.progress, { hidden: false, value: 0 });
      const canvas = await this.paint(new Sheet(figure, signal, (value) => Object.assign(this.progress, { value })));
      const png = await new Promise<Blob | null>((resolve) => canvas.toBlob(resolve));
      if (!png) throw new Error("This browser cannot make so large a picture. Choose fewer dots per inch.");
      const file = withResolution(await png.arrayBuffer(), figure.print.dpi);
      signal.throwIfAborted();
      await api("POST", `/api/slides/${this.slideId}/snapshots/`, { width: canvas.width, height: canvas.height });
      download(file, `snapshot-${Math.round(figure.print.widthMm)}mm-${figure.print.dpi}dpi.png`);
      this.dialog.close();
      toast("The snapshot is among your downloads.");
    }, "Nothing was saved. ");
  }

  /** Ends whatever is being painted, does the work, and shows why it has failed. */
  private async attempt(work: (signal: AbortSignal) => Promise<void>, consequence = ""): Promise<void> {
    this.painting.abort();
    this.painting = new AbortController();
    const { signal } = this.painting;
    this.setBusy(true);
    showNotice("snapshot-problem");
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) showNotice("snapshot-problem", consequence + (error as Error).message);
    }
    if (!signal.aborted) this.setBusy(false);
  }

  private setBusy(isBusy: boolean): void {
    this.preview.ariaBusy = String(isBusy);
    this.saveButton.disabled = false;
    this.progress.hidden = true;
  }

  private async paint(sheet: Sheet): Promise<HTMLCanvasElement> {
    const { slideMap } = this.drawing;
    await paintSlide(sheet, slideMap);
    const keys: Key[] = [];
    for (const [box, choice] of this.choices) if (box.checked) keys.push(...(await choice.paint(sheet)));
    sheet.signal.throwIfAborted();
    sheet.finishLines();
    const { mpp } = slideMap.slide;
    if (mpp && byId<HTMLInputElement>("snapshot-bar").checked) paintScaleBar(sheet, mpp);
    return withLegend(sheet, byId<HTMLInputElement>("snapshot-legend").checked ? keys : []);
  }
}

function enlargementOf({ scale, width, print }: Figure): string {
  if (scale >= FINEST_SHARP_SCALE) return "";
  const has = `The scan has only ${Math.round(width * scale)} pixels across this view, so the picture is enlarged.`;
  return `${has} It is sharp up to a width of ${Math.floor(print.widthMm * scale)} mm. Zoom out for more.`;
}

function download(file: Blob, name: string): void {
  const href = URL.createObjectURL(file);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT_MS);
}
