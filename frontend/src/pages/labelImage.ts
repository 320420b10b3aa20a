/** A button with `data-label-image="SLIDE ID"` fetches the slide's label image, and shows it until she closes it. */
import { ApiError, headers } from "../shared/api";
import { button, element } from "../shared/dom";

export function showLabelImagesOnRequest(): void {
  document.addEventListener("click", (event) => {
    const slideId = (event.target as Element).closest<HTMLElement>("[data-label-image]")?.dataset.labelImage;
    if (slideId) void show(slideId);
  });
}

async function show(slideId: string): Promise<void> {
  const state = element("p", { role: "status" }, "Reading it from the file…");
  const close = button("Close", () => dialog.close());
  const controls = element("div", { className: "row" }, close);
  const heading = element("h2", {}, "Label image");
  const dialog = element("dialog", { className: "label-image", ariaLabel: "Label image" }, heading, state, controls);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  try {
    const picture = await fetchPicture(slideId);
    const canvas = element("canvas", { role: "img", ariaLabel: "The slide's label" });
    let quarters = 0;
    const turn = button("Turn", () => draw(canvas, picture, ++quarters));
    turn.dataset.repeatable = "";
    draw(canvas, picture, quarters);
    state.textContent = "The audit trail records that you have seen it.";
    controls.append(turn);
    dialog.append(canvas);
  } catch (error) {
    state.textContent = (error as Error).message;
  }
}

async function fetchPicture(slideId: string): Promise<ImageBitmap> {
  const request = fetch(`/api/slides/${slideId}/label-image/`, { method: "POST", headers: headers() });
  const response = await request.catch(() => {
    throw new ApiError(0, null);
  });
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => null));
  return createImageBitmap(await response.blob());
}

/** Scanners photograph most labels sideways. */
function draw(canvas: HTMLCanvasElement, picture: ImageBitmap, quarters: number): void {
  const isSideways = quarters % 2 === 1;
  canvas.width = isSideways ? picture.height : picture.width;
  canvas.height = isSideways ? picture.width : picture.height;
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  context.translate(canvas.width / 2, canvas.height / 2);
  context.rotate((quarters * Math.PI) / 2);
  context.drawImage(picture, -picture.width / 2, -picture.height / 2);
}
