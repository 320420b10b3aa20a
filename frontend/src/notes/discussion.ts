/** What the parts of a page's notes share. The element that the template has made for them says where they are. */
import { api } from "../shared/api";
import type { Colleague } from "../shared/apiTypes";
import { noteOutbox } from "./outbox";
import { type Place, Threads } from "./threads";

export class Discussion {
  readonly place: Place;
  readonly threads: Threads;
  readonly userId = Number(document.body.dataset.user);
  readonly isAdmin: boolean;
  private readonly projectId: number;
  private names: Promise<string[]> | null = null;

  constructor({ dataset }: HTMLElement) {
    this.place = { slide: dataset.slide ? Number(dataset.slide) : null, case: Number(dataset.case) };
    this.projectId = Number(dataset.project);
    this.isAdmin = "admin" in dataset;
    this.threads = new Threads(this.place, noteOutbox(), api);
  }

  /** The names that she can mention. Without a connection there are none, but a name typed by hand still counts. */
  colleagues(): Promise<string[]> {
    this.names ??= api<Colleague[]>("GET", `/api/projects/${this.projectId}/colleagues/`).then(
      (people) => people.map((person) => person.name),
      () => {
        this.names = null;
        return [];
      },
    );
    return this.names;
  }
}
