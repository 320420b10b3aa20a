/** Where she has looked on this slide, for each magnification. It holds only what the server has stored. */
import type { SeenArea } from "../../shared/apiTypes";
import type { Area } from "../../shared/geometry";
import { intersection, isCovered, union, without } from "../../shared/slide/clipping";

export type Power = SeenArea["power"];

/** The highest first. Below the last, a slide is only surveyed. */
export const POWERS: Power[] = [40, 20, 10, 4];
/** A view at 38x counts as one at 40x. */
const LEEWAY = 0.94;
/** A view that is opened again from its address lies within this of where it was. */
const REACH_PX = 1;

export interface TraceServer {
  load(): Promise<SeenArea[]>;
  add(seen: SeenArea): Promise<unknown>;
  clear(): Promise<unknown>;
}

export class Trace {
  onChange: () => void = () => {};
  private readonly areas = new Map<Power, Area>();
  private isLoaded = false;
  /** Requests go one after the other, so that no late one brings back what she has cleared. */
  private last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly server: TraceServer,
    private readonly slideArea: Area,
  ) {}

  /** Each place at the highest power that she has seen it with. */
  get parts(): SeenArea[] {
    const parts: SeenArea[] = [];
    for (const power of POWERS) {
      const seen = this.areas.get(power);
      const area = seen && without(seen, this.seenAt(power + 1));
      if (area) parts.push({ power, area });
    }
    return parts;
  }

  load(): Promise<void> {
    return this.inTurn(() => this.loadOnce());
  }

  /** Adds a view that she has rested on. */
  add(view: Area, magnification: number): Promise<void> {
    const power = POWERS.find((least) => magnification >= LEEWAY * least);
    const area = intersection(view, this.slideArea);
    return this.inTurn(async () => {
      await this.loadOnce();
      if (!power || !area || isCovered(area, this.seenAt(power), REACH_PX)) return;
      await this.server.add({ power, area });
      this.areas.set(power, union(this.areas.get(power) ?? null, area) ?? area);
      this.onChange();
    });
  }

  clear(): Promise<void> {
    return this.inTurn(async () => {
      await this.server.clear();
      this.areas.clear();
      this.onChange();
    });
  }

  private async loadOnce(): Promise<void> {
    if (this.isLoaded) return;
    for (const { power, area } of await this.server.load()) this.areas.set(power, area);
    this.isLoaded = true;
    this.onChange();
  }

  private seenAt(least: number): Area[] {
    return POWERS.filter((power) => power >= least).flatMap((power) => this.areas.get(power) ?? []);
  }

  private inTurn(request: () => Promise<void>): Promise<void> {
    const answer = this.last.then(request);
    this.last = answer.catch(() => {});
    return answer;
  }
}
