/** One file to the server, in checked pieces, going on from wherever an earlier try stopped. */
import { type DetailedError, type HttpRequest, Upload } from "tus-js-client";
import { ApiError, api, headers, type Page } from "../shared/api";

const PIECE_BYTES = 8 * 2 ** 20;
/** An hour without any progress: long enough for a server to be restarted. */
const RETRIES_MS = [0, 500, 1000, ...Array<number>(1200).fill(3000)];
const WRONG_OFFSET = 409;
const WRONG_CHECKSUM = 460;

export interface Arriving {
  id: string;
  name: string;
  stamp: string;
  size: number;
  received: number;
}

export interface Watcher {
  progress(bytes: number): void;
  stalled(): void;
}

export function identity({ name, size, stamp }: Pick<Arriving, "name" | "size" | "stamp">): string {
  return JSON.stringify([name, size, stamp]);
}

export function stampOf(file: File): string {
  return String(file.lastModified);
}

/** The server remembers them, so they go on in any tab or browser. */
export async function earlierUploads(endpoint: string): Promise<Arriving[]> {
  const uploads: Arriving[] = [];
  for (let number = 1; ; number++) {
    const page = await api<Page<Arriving>>("GET", `${endpoint}?page_size=2000&page=${number}`);
    uploads.push(...page.results);
    if (!page.next) return uploads;
  }
}

/** Resolves with the upload's id. */
export function send(
  endpoint: string,
  name: string,
  file: File,
  watcher: Watcher,
  earlier?: Arriving,
): Promise<string> {
  return new Promise((resolve, reject) => {
    const upload = new Upload(file, {
      endpoint,
      uploadUrl: earlier && `/api/uploads/${earlier.id}/`,
      metadata: { filename: name, stamp: stampOf(file) },
      chunkSize: PIECE_BYTES,
      retryDelays: RETRIES_MS,
      storeFingerprintForResuming: false,
      onBeforeRequest: (request) => sign(request, file),
      onAfterResponse(_, response) {
        // Told 502 by a proxy while the server restarts, the library would begin the file anew.
        if (response.getStatus() >= 500) throw new Error("The server is away");
      },
      onShouldRetry({ originalResponse, causingError }) {
        const status = originalResponse?.getStatus();
        if (!status) watcher.stalled();
        return status ? [WRONG_OFFSET, WRONG_CHECKSUM].includes(status) : !(causingError instanceof DOMException);
      },
      onProgress: (bytes) => watcher.progress(bytes),
      onSuccess: () => resolve(upload.url?.split("/").at(-2) ?? ""),
      onError: (error) => reject(explained(name, error as DetailedError)),
    });
    upload.start();
  });
}

async function sign(request: HttpRequest, file: File): Promise<void> {
  for (const [name, value] of Object.entries(headers())) request.setHeader(name, value);
  if (request.getMethod() !== "PATCH") return;
  const offset = Number(request.getHeader("Upload-Offset"));
  const digest = await crypto.subtle.digest("SHA-256", await file.slice(offset, offset + PIECE_BYTES).arrayBuffer());
  request.setHeader("Upload-Checksum", `sha256 ${btoa(String.fromCharCode(...new Uint8Array(digest)))}`);
}

function explained(name: string, { originalResponse: response, causingError }: DetailedError): Error {
  if (causingError instanceof DOMException) return new Error(`${name} has changed or gone. Choose it again.`);
  const body = response?.getHeader("Content-Type")?.includes("json") ? JSON.parse(response.getBody()) : null;
  return body?.detail ? new Error(body.detail) : new ApiError(response?.getStatus() ?? 0, body);
}
