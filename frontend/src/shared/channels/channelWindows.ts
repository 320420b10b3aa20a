/** How a slide's channels are shown: by the project's windows, or by those that the user has changed for herself. */
import type { ChannelWindow, ShownChannel } from "../apiTypes";

type Changes = Record<string, ChannelWindow>;

function windowOf({ key, low, high, colour, shown }: ChannelWindow): ChannelWindow {
  return { key, low, high, colour, shown };
}

function same(first: ChannelWindow, second: ChannelWindow): boolean {
  return JSON.stringify(windowOf(first)) === JSON.stringify(windowOf(second));
}

export class ChannelWindows {
  /** By key. They follow her from slide to slide, until she closes the tab. */
  private readonly changes: Changes;
  /** For channels that the project's window cannot show. Such a change would not suit the next slide either. */
  private readonly changesHere: Changes = {};

  constructor(
    public channels: ShownChannel[],
    private readonly storage: Pick<Storage, "getItem" | "setItem">,
    private readonly storageKey: string,
  ) {
    this.changes = JSON.parse(storage.getItem(storageKey) ?? "{}");
  }

  get windows(): ChannelWindow[] {
    return this.channels.map((channel) => this.windowOf(channel));
  }

  get shared(): ChannelWindow[] {
    return this.channels.map(windowOf);
  }

  get isChanged(): boolean {
    return this.channels.some((channel) => !same(channel, this.windowOf(channel)));
  }

  /** As a tile's address has them. */
  get parameter(): string {
    const parts = this.windows.map(({ low, high, colour, shown }) =>
      shown ? `${low}_${high}_${colour.slice(1)}` : "off",
    );
    return parts.join(",");
  }

  windowOf(channel: ShownChannel): ChannelWindow {
    return this.changesOf(channel)[channel.key] ?? windowOf(channel);
  }

  /** The ends of its sliders, and their step. */
  sliderRange(channel: ShownChannel): { min: number; max: number; step: number } {
    const low = Math.min(channel.low, channel.own_low);
    const high = Math.max(channel.high, channel.own_high);
    const width = high - low;
    const min = low < 0 ? low - width : Math.max(0, low - width);
    return { min, max: high + 2 * width, step: channel.is_integer ? 1 : width / 200 };
  }

  /** An end that is moved past the other one pushes it along. */
  change(channel: ShownChannel, change: Partial<ChannelWindow>): void {
    const changed = { ...this.windowOf(channel), ...change };
    if (!Number.isFinite(changed.high - changed.low)) return;
    if (changed.low >= changed.high) {
      const { step } = this.sliderRange(channel);
      if (change.low === undefined) changed.low = changed.high - step;
      else changed.high = changed.low + step;
    }
    this.changesOf(channel)[channel.key] = changed;
    this.remember();
  }

  fitToSlide(): void {
    for (const channel of this.channels) this.change(channel, { low: channel.own_low, high: channel.own_high });
  }

  /** Back to the project's windows, which may be new ones. */
  reset(channels = this.channels): void {
    this.channels = channels;
    for (const channel of channels) delete this.changesOf(channel)[channel.key];
    this.remember();
  }

  private changesOf(channel: ShownChannel): Changes {
    return channel.outside ? this.changesHere : this.changes;
  }

  private remember(): void {
    this.storage.setItem(this.storageKey, JSON.stringify(this.changes));
  }
}
