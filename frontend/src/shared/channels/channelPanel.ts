/** The panel for the brightness and colours of a slide's channels. An ordinary picture has none. */
import { ApiError, api } from "../api";
import type { ChannelWindow, ShownChannel, SlideWindows } from "../apiTypes";
import { byId, element } from "../dom";
import { advise, toast } from "../drawing/messages";
import type { Setup } from "../setup";
import type { SlideMap } from "../slide/slideMap";
import { ChannelWindows } from "./channelWindows";

/** While a slider moves, tiles are asked for this often. */
const REDRAW_MS = 150;
const ENDS = { low: "Min", high: "Max" } as const;

export class ChannelPanel {
  private readonly windows: ChannelWindows;
  private readonly url: string;
  private refreshers: (() => void)[] = [];
  private redraw: ReturnType<typeof setTimeout> | undefined;

  constructor(
    setup: Setup,
    private readonly slideMap: SlideMap,
  ) {
    this.windows = new ChannelWindows(setup.channels, sessionStorage, `windows-${setup.user.id}-${setup.projectId}`);
    this.url = `/api/slides/${setup.slide.id}/windows/`;
  }

  /** The channels that are on the screen, in the colours that they have there. */
  get shown(): ShownChannel[] {
    const current = this.windows.channels.map((channel) => ({ ...channel, ...this.windows.windowOf(channel) }));
    return current.filter(({ shown }) => shown);
  }

  start(): void {
    const { windows } = this;
    if (!windows.channels.length) return;
    byId("fit-windows").onclick = () => this.apply(() => windows.fitToSlide());
    byId("reset-windows").onclick = () => this.apply(() => windows.reset());
    document.getElementById("share-windows")?.addEventListener("click", () => {
      void this.send("PUT", { channels: windows.windows, seen: windows.shared });
    });
    document.getElementById("release-windows")?.addEventListener("click", () => void this.send("DELETE"));
    this.slideMap.showWindows(windows.parameter);
    this.build();
  }

  private async send(method: string, body?: unknown): Promise<void> {
    try {
      const { channels } = await api<SlideWindows>(method, this.url, body);
      this.apply(() => this.windows.reset(channels));
      toast("All slides are shown like this now. Trained models and open studies keep their own brightness.");
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      // Her own change stays, so that a second click, now knowingly, replaces the colleague's.
      if (error.status === 409) this.windows.channels = (error.body as { current: SlideWindows }).current.channels;
      advise(error.message);
    }
    this.build();
  }

  private apply(change: () => void): void {
    change();
    this.refresh();
    this.redraw ??= setTimeout(() => {
      this.redraw = undefined;
      this.slideMap.showWindows(this.windows.parameter);
    }, REDRAW_MS);
  }

  private build(): void {
    this.refreshers = [];
    byId("channel-list").replaceChildren(...this.windows.channels.map((channel) => this.channelBox(channel)));
    this.refresh();
  }

  private channelBox(channel: ShownChannel): HTMLElement {
    const shown = element("input", { type: "checkbox" });
    const colour = element("input", { type: "color", ariaLabel: `Colour of ${channel.name}` });
    shown.onchange = () => this.change(channel, { shown: shown.checked });
    colour.oninput = () => this.change(channel, { colour: colour.value });
    const sliders = element("div", {}, this.slider(channel, "low"), this.slider(channel, "high"));
    this.refreshers.push(() => {
      const current = this.windows.windowOf(channel);
      shown.checked = current.shown;
      colour.value = current.colour;
      sliders.hidden = !current.shown;
    });
    const title = element("label", { className: "choice" }, shown, channel.name);
    return element("div", { className: "channel" }, title, colour, sliders);
  }

  private slider(channel: ShownChannel, end: keyof typeof ENDS): HTMLElement {
    const { min, max, step } = this.windows.sliderRange(channel);
    const name = `${channel.name}: ${ENDS[end].toLowerCase()}`;
    const limits = { min: String(min), max: String(max), step: String(step) };
    const range = element("input", { type: "range", ariaLabel: name, ...limits });
    const number = element("input", { type: "number", step: "any", ariaLabel: `${name}, as a value` });
    range.oninput = () => this.change(channel, { [end]: range.valueAsNumber });
    number.onchange = () => this.change(channel, { [end]: number.valueAsNumber });
    this.refreshers.push(() => {
      const value = this.windows.windowOf(channel)[end];
      range.valueAsNumber = value;
      number.valueAsNumber = channel.is_integer ? value : Number(value.toPrecision(4));
    });
    return element("div", { className: "window-end" }, element("small", {}, ENDS[end]), range, number);
  }

  private change(channel: ShownChannel, change: Partial<ChannelWindow>): void {
    this.apply(() => this.windows.change(channel, change));
  }

  private refresh(): void {
    for (const refresh of this.refreshers) refresh();
    const { isChanged, channels } = this.windows;
    const isChosen = channels.some((channel) => channel.chosen);
    byId("windows-state").textContent = this.describe(isChosen);
    byId("reset-windows").hidden = !isChanged;
    document.getElementById("share-windows")?.toggleAttribute("hidden", !isChanged && isChosen);
    document.getElementById("release-windows")?.toggleAttribute("hidden", isChanged || !isChosen);
  }

  private describe(isChosen: boolean): string {
    if (this.windows.isChanged) return "Changed for you only.";
    if (this.windows.channels.some((channel) => channel.outside)) {
      return "This slide is far brighter or darker than the project's others, so it has a brightness of its own.";
    }
    return isChosen ? "The same on all slides, as an admin has set it." : "The same on all slides, and fitted to them.";
  }
}
