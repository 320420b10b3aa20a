/** The list of classes, and the active one, which new shapes get. */
import type { Kind, Shape, ShapeClass, ShapeState } from "../apiTypes";

const STORAGE_KEY = "coverslip-class";
const CLASSLESS_KINDS: Partial<Record<Kind, string>> = {
  reviewed: "fully annotated region",
  distance: "distance",
  measuring: "measuring region",
};

export function takesClass({ kind }: ShapeState): boolean {
  return !(kind in CLASSLESS_KINDS);
}

export class Classes {
  onActivate: () => void = () => {};
  private readonly listeners: (() => void)[] = [];
  private activeId: number;

  /** `storage` carries the active class from slide to slide. */
  constructor(
    public list: ShapeClass[],
    private readonly storage: Pick<Storage, "getItem" | "setItem">,
  ) {
    this.activeId = Number(storage.getItem(STORAGE_KEY));
  }

  get active(): ShapeClass {
    const firstTarget = this.list.find((shapeClass) => shapeClass.is_target);
    return (this.get(this.activeId) ?? firstTarget ?? this.list[0]) as ShapeClass;
  }

  get(id: number | null): ShapeClass | undefined {
    return this.list.find((shapeClass) => shapeClass.id === id);
  }

  nameOf(id: number | null): string {
    return this.get(id)?.name ?? "rejected finding";
  }

  describe({ kind, class_id }: ShapeState): string {
    return CLASSLESS_KINDS[kind] ?? this.nameOf(class_id);
  }

  /** As `describe`, but a shape on which people's labels are evenly split has no one class. */
  describeStored(shape: Shape): string {
    if (!shape.tied) return this.describe(shape);
    return `disputed between ${shape.tied.map((id) => this.nameOf(id)).join(" and ")}`;
  }

  activate({ id }: ShapeClass): void {
    this.activeId = id;
    this.storage.setItem(STORAGE_KEY, String(id));
    this.onActivate();
  }

  onEdited(listener: () => void): void {
    this.listeners.push(listener);
  }

  update(list: ShapeClass[]): void {
    if (JSON.stringify(list) === JSON.stringify(this.list)) return;
    this.list = list;
    for (const listener of this.listeners) listener();
  }
}
