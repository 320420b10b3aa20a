/** The notes of a slide or case: those that the server has, and those that wait in the outbox. */
import { v4 as randomId } from "uuid";
import { ApiError, type api } from "../shared/api";
import type { Note, NoteSpot, Page, Thread, WrittenNote } from "../shared/apiTypes";
import type { Edit, Outbox } from "../shared/outbox";

const POLL_MS = 5000;
const PAGE_SIZE = 500;
const NEW_NOTE = /^\/api\/(slides|cases)\/(\d+)\/notes\/([\w-]+)\/$/;
const NEW_REPLY = /^\/api\/notes\/([\w-]+)\/replies\/([\w-]+)\/$/;

/** What a page shows the notes of. A case's page has no slide. */
export interface Place {
  slide: number | null;
  case: number;
}

export interface NewNote {
  text: string;
  is_question: boolean;
  spot?: NoteSpot;
}

export function isOpenQuestion(thread: Thread): boolean {
  return thread.is_question && !thread.resolved_at;
}

/** A note that the server does not have yet has no time. */
export function isWaiting(note: Note): boolean {
  return !note.created_at;
}

export class Threads {
  onChange: () => void = () => {};
  onWarning: (text: string) => void = () => {};
  private stored = new Map<string, Thread>();
  private writes = 0;

  constructor(
    private readonly place: Place,
    readonly outbox: Outbox,
    private readonly request: typeof api,
  ) {
    outbox.onChange = () => this.onChange();
    outbox.onSaved = (_edit, answer) => this.receive(answer as WrittenNote);
  }

  /** Oldest first. */
  get all(): Thread[] {
    const threads = new Map(this.stored);
    for (const edit of this.outbox.edits) {
      if (this.outbox.refused.has(edit.url)) continue;
      const thread = this.waitingThread(edit) ?? withWaitingReply(threads, edit);
      if (thread) threads.set(thread.id, thread);
    }
    return [...threads.values()];
  }

  get(id: string | null): Thread | undefined {
    return this.all.find((thread) => thread.id === id);
  }

  /** Resolves once the server has answered for the first time, and goes on asking for colleagues' notes. */
  async start(): Promise<void> {
    await this.outbox.load();
    void this.outbox.flush();
    while (!(await this.poll())) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    setInterval(() => document.hidden || void this.poll(), POLL_MS);
  }

  /** False if the server has given no list. */
  async poll(): Promise<boolean> {
    const writesBefore = this.writes;
    try {
      const threads = await this.fetchAll();
      if (this.writes !== writesBefore) return await this.poll(); // the list may be older than her own change
      this.stored = new Map(threads.map((thread) => [thread.id, thread]));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      return false;
    }
    this.onChange();
    return true;
  }

  /** Returns the new note's id. */
  add(on: "slide" | "case", note: NewNote): string {
    const id = randomId();
    this.outbox.add(null, `/api/${on}s/${this.place[on]}/notes/${id}/`, { ...note });
    return id;
  }

  reply(thread: Thread, text: string): void {
    this.outbox.add(null, `/api/notes/${thread.id}/replies/${randomId()}/`, { text });
  }

  async edit({ id, version }: Note, text: string): Promise<void> {
    this.receive(await this.request<WrittenNote>("PUT", `/api/notes/${id}/`, { text, version }));
  }

  async resolve({ id }: Thread, resolved: boolean): Promise<void> {
    this.receive(await this.request<WrittenNote>("PUT", `/api/notes/${id}/resolved/`, { resolved }));
  }

  async remove(thread: Thread, { id }: Note): Promise<void> {
    const answer = await this.request<WrittenNote>("DELETE", `/api/notes/${id}/`);
    if (!answer.thread) this.stored.delete(thread.id);
    this.receive(answer);
  }

  private async fetchAll(): Promise<Thread[]> {
    const { slide } = this.place;
    const url = slide === null ? `/api/cases/${this.place.case}/notes/` : `/api/slides/${slide}/notes/`;
    const threads = [];
    for (let number = 1; ; number++) {
      const page = await this.request<Page<Thread>>("GET", `${url}?page_size=${PAGE_SIZE}&page=${number}`);
      threads.push(...page.results);
      if (!page.next) return threads;
    }
  }

  private receive({ thread, warnings }: WrittenNote): void {
    this.writes++;
    if (thread && this.isHere(thread)) this.stored.set(thread.id, thread);
    if (warnings.length) this.onWarning(warnings.join(" "));
    this.onChange();
  }

  /** The outbox also holds what she wrote elsewhere. */
  private isHere(thread: Thread): boolean {
    if (this.stored.has(thread.id)) return true;
    return thread.slide === null ? thread.case === this.place.case : thread.slide === this.place.slide;
  }

  private waitingThread({ url, body }: Edit): Thread | undefined {
    const [, subjects, subjectId, id] = NEW_NOTE.exec(url) ?? [];
    if (!id || this.stored.has(id)) return undefined;
    const { text, is_question, spot } = body as unknown as NewNote;
    const thread = {
      ...waitingNote(id, text),
      slide: subjects === "slides" ? Number(subjectId) : null,
      case: subjects === "cases" ? Number(subjectId) : null,
      about: "",
      ...(spot ?? { x: null, y: null, resolution: null, plane: null, shape: null }),
      is_question,
      resolved_at: null,
      resolved_by: null,
      replies: [],
    };
    return this.isHere(thread) ? thread : undefined;
  }
}

function withWaitingReply(threads: Map<string, Thread>, { url, body }: Edit): Thread | undefined {
  const [, threadId = "", id = ""] = NEW_REPLY.exec(url) ?? [];
  const thread = threads.get(threadId);
  if (!thread || thread.replies.some((reply) => reply.id === id)) return undefined;
  return { ...thread, replies: [...thread.replies, waitingNote(id, String(body.text))] };
}

function waitingNote(id: string, text: string): Note {
  return { id, text, author: "You", author_id: 0, mentions: [], version: 1, deleted: false, created_at: "" };
}
