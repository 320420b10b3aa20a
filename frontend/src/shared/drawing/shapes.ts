/** The slide's shapes as this tab knows them: the server's, with the edits that are still on their way on top. */
import { v4 as randomId } from "uuid";
import { api } from "../api";
import type { EditContext, Page, Shape, ShapeEdit, ShapeState } from "../apiTypes";
import type { Edit, Outbox } from "../outbox";
import type { Setup } from "../setup";
import { whyLocked } from "./ownership";
import { isMeasurement } from "./sizes";

export type NewShape = Pick<ShapeState, "kind" | "class_id" | "geometry"> & Partial<ShapeState>;
export type Change = [id: string, state: ShapeState, context?: Partial<EditContext>];
export type Step = { id: string; before: ShapeState; after: ShapeState }[];
type Listener = (ids: string[]) => void;
export interface Join {
  id: string;
  state: ShapeState;
  absorbed: Shape[];
}

export function stateOf(shape: ShapeState): ShapeState {
  const { kind, class_id, geometry, plane, deleted, origin, model_version } = shape;
  const name = shape.name ?? ""; // edits that an older page left in the outbox have none
  return { kind, class_id, geometry, plane, name, deleted, origin, model_version };
}

export function newState(shape: NewShape): ShapeState {
  return { plane: null, name: "", deleted: false, origin: "drawn", model_version: null, ...shape };
}

export class Shapes {
  readonly all = new Map<string, Shape>();
  /** Those of `all` that are deleted. */
  readonly deleted = new Map<string, Shape>();
  /** The number of the last stored change of an annotation that this tab knows of. */
  lastAnnotationEdit = 0;
  /** How often she has edited, undone or redone. */
  moves = 0;
  /** Called with the reason when an edit is not made, because the user may not change its shape. */
  onLocked: (why: string) => void = () => {};
  private readonly saved = new Map<string, Shape>();
  private readonly listeners: Listener[] = [];
  private readonly editListeners: Listener[] = [];
  private readonly done: Step[] = [];
  private undone: Step[] = [];
  /** Shapes that somebody else changed after this tab's last edit. Undoing those would erase that person's work. */
  private readonly changedByOthers = new Set<string>();
  /** The outlines that have gone into another one, by its id, until the server has stored that. */
  private readonly absorbed = new Map<string, string[]>();
  private sequence = 0;

  constructor(
    private readonly setup: Pick<Setup, "slide" | "user">,
    private readonly outbox: Outbox,
    private readonly base: string,
  ) {}

  get isTrainee(): boolean {
    return this.setup.user.trainee;
  }

  get canUndo(): boolean {
    return this.done.length > 0;
  }

  get canRedo(): boolean {
    return this.undone.length > 0;
  }

  /** Whether the server lacks an edit of an annotation that this tab shows. */
  get hasUnsavedAnnotations(): boolean {
    return this.outbox.edits.some(({ url, body }) => this.idOf(url) && !isMeasurement(body as ShapeEdit));
  }

  onChange(listener: Listener): void {
    this.listeners.push(listener);
  }

  /** Called after each edit of her own, and after undo and redo. */
  onEdit(listener: Listener): void {
    this.editListeners.push(listener);
  }

  urlOf(id: string): string {
    return `${this.base}${id}/`;
  }

  idOf(url: string): string | null {
    return url.startsWith(this.base) ? url.slice(this.base.length, -1) : null;
  }

  /** The shape as the server has it, without the edits that are waiting. */
  stored(id: string): Shape | undefined {
    return this.saved.get(id);
  }

  isWaiting(id: string): boolean {
    return this.outbox.waitingFor(this.urlOf(id)).length > 0;
  }

  /** Whether she has made the shape in the viewer, and was the last to change it. */
  isOwn({ author, editor, origin }: Shape): boolean {
    const me = this.setup.user.name;
    return author === me && editor === me && origin !== "imported" && origin !== "consensus";
  }

  isAuthor(shape: Shape): boolean {
    return shape.author_id === this.setup.user.id;
  }

  /** Why the user cannot change the shape as the server has it. Empty if she can. */
  whyLocked(id: string): string {
    const stored = this.saved.get(id);
    return stored ? whyLocked(stored, this.setup.user) : "";
  }

  /** Her step that left the shape as it is now. Undo and redo bring earlier and later ones back. */
  lastStepOf(id: string): Step | undefined {
    if (this.changedByOthers.has(id)) return undefined;
    return this.done.findLast((step) => step.some((change) => change.id === id));
  }

  /** Show what an earlier tab drew but could not save. */
  showWaiting(): void {
    this.rebuild(this.outbox.edits.flatMap((edit) => this.idOf(edit.url) ?? []));
  }

  /** Fetch what has changed on the server, whose last change has the number `latest`. */
  async catchUp(latest: number): Promise<void> {
    let more = latest > this.sequence;
    while (more) {
      const page = await api<Page<Shape>>("GET", `${this.base}?after=${this.sequence}&page_size=500`);
      this.sequence = page.results.at(-1)?.sequence ?? latest;
      for (const { id, version } of page.results) {
        if (version > (this.all.get(id)?.version ?? version)) this.changedByOthers.add(id);
      }
      this.receive(page.results);
      more = page.next !== null;
    }
  }

  receive(shapes: Shape[]): void {
    const newer = shapes.filter((shape) => shape.version >= (this.saved.get(shape.id)?.version ?? 0));
    for (const shape of newer) {
      this.saved.set(shape.id, shape);
      if (this.absorbed.has(shape.id) && !this.isWaiting(shape.id)) this.absorbed.delete(shape.id);
      if (!isMeasurement(shape)) this.lastAnnotationEdit = Math.max(this.lastAnnotationEdit, shape.sequence);
    }
    this.rebuild(newer.map((shape) => shape.id));
  }

  /** Takes in shapes that she has decided about. Undoing her earlier edits would now change what she has approved. */
  receiveDecided(shapes: Shape[]): void {
    for (const { id } of shapes) this.changedByOthers.add(id);
    this.receive(shapes);
  }

  create(shape: NewShape): string {
    const id = randomId();
    this.apply([[id, newState(shape)]]);
    return id;
  }

  update(shape: Shape, changes: Partial<ShapeState>): boolean {
    return this.apply([[shape.id, { ...stateOf(shape), ...changes }, { base_version: shape.version }]]);
  }

  /** Several changes that undo as one. False, and none is made, if the user may not change one of the shapes. */
  apply(changes: Change[]): boolean {
    const lock = this.firstLock(changes.map(([id]) => id));
    if (lock) {
      this.onLocked(lock);
      return false;
    }
    const step = changes.map(([id, after]) => {
      const before = this.all.get(id);
      return { id, before: before ? stateOf(before) : { ...after, deleted: true }, after };
    });
    for (const { id } of step) {
      if (this.changedByOthers.delete(id)) this.dropHistory(id);
    }
    this.done.push(step);
    this.undone = [];
    this.moves++;
    this.send(changes);
    return true;
  }

  /** As one step, stores each joined outline and deletes those that have gone into it. */
  join(joins: Join[]): boolean {
    const changes: Change[] = [];
    for (const { id, state, absorbed } of joins) {
      changes.push([id, state]);
      for (const shape of absorbed) changes.push([shape.id, { ...stateOf(shape), deleted: true }]);
      if (absorbed.length) this.absorbed.set(id, [...(this.absorbed.get(id) ?? []), ...absorbed.map(({ id }) => id)]);
    }
    return this.apply(changes);
  }

  /** False where a colleague's later change or an approval stands in the way. */
  undo(): boolean {
    return this.replay(this.done, this.undone, "before");
  }

  redo(): boolean {
    return this.replay(this.undone, this.done, "after");
  }

  /**
   * Drops a shape's refused edits. `replacement` goes out in their place, and can be undone to what the server has.
   * Where a join is given up, the outlines that had gone into it come back.
   */
  replaceRefused(id: string, replacement: Change[] = []): void {
    const instead = replacement.length ? replacement : this.restorationsOf(id);
    this.absorbed.delete(id);
    this.dropHistory(id);
    const stored = this.saved.get(id);
    if (stored) this.all.set(id, stored);
    else this.all.delete(id);
    this.outbox.discard(this.urlOf(id), () => {
      if (instead.length) this.apply(instead);
    });
    this.rebuild([id]);
  }

  private firstLock(ids: string[]): string {
    return ids.map((id) => this.whyLocked(id)).find(Boolean) ?? "";
  }

  private restorationsOf(joinedId: string): Change[] {
    const gone = (this.absorbed.get(joinedId) ?? []).flatMap((id) => this.deleted.get(id) ?? []);
    return gone.map((shape) => [shape.id, { ...stateOf(shape), deleted: false }]);
  }

  private replay(from: Step[], to: Step[], side: "before" | "after"): boolean {
    this.moves++;
    const step = from.pop() ?? [];
    const blocked = step.some(({ id }) => this.changedByOthers.has(id) || this.whyLocked(id));
    if (step.length && !blocked) to.push(step);
    const changes = step.map((change): Change => {
      const changesClass = change.before.class_id !== change.after.class_id;
      const takesBackShape = side === "before" && change.before.deleted;
      const opinion = side === "before" ? "undone" : "given";
      return [change.id, change[side], changesClass || takesBackShape ? { opinion } : {}];
    });
    this.send(blocked ? [] : changes);
    return !blocked;
  }

  private dropHistory(id: string): void {
    const without = (steps: Step[]) => steps.filter((step) => step.every((change) => change.id !== id));
    this.done.splice(0, this.done.length, ...without(this.done));
    this.undone = without(this.undone);
  }

  private send(changes: Change[]): void {
    const ids = changes.map(([id]) => id);
    if (changes.length) this.outbox.addAll(changes.map((change) => this.requestFor(change)));
    this.rebuild(ids, this.editListeners);
  }

  private requestFor([id, state, context]: Change): Omit<Edit, "id"> {
    const version = this.all.get(id)?.version ?? 0;
    // A shape that comes back has not been compared with those that were stored while it was gone.
    const knownSequence = version ? 0 : this.sequence;
    const body: ShapeEdit = { ...state, base_version: version, known_sequence: knownSequence, ...context };
    return { slideId: this.setup.slide.id, url: this.urlOf(id), body };
  }

  private rebuild(ids: string[], toldFirst: Listener[] = []): void {
    const waiting = new Map(this.outbox.edits.map((edit) => [edit.url, edit]));
    for (const id of ids) {
      const edit = waiting.get(this.urlOf(id));
      const shape = edit ? this.asEdited(id, edit) : this.saved.get(id);
      if (shape) this.all.set(id, shape);
      else this.all.delete(id);
      if (shape?.deleted) this.deleted.set(id, shape);
      else this.deleted.delete(id);
    }
    for (const listener of [...toldFirst, ...this.listeners]) listener(ids);
  }

  private asEdited(id: string, edit: Edit): Shape {
    const body = edit.body as ShapeEdit;
    const { user } = this.setup;
    const saved = this.saved.get(id);
    const edited_at = new Date().toISOString();
    const version = body.base_version + 1;
    return {
      ...stateOf(body),
      id,
      version,
      sequence: 0,
      tied: null,
      outlined_in_bulk: false,
      author: saved ? saved.author : user.name,
      author_id: saved ? saved.author_id : user.id,
      approval: user.trainee && !isMeasurement(body) ? "waiting" : (saved?.approval ?? "approved"),
      editor: user.name,
      edited_at,
    };
  }
}
