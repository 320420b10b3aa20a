/** Uploads one file in checksummed chunks, and resumes where an earlier attempt stopped. */
import { type DetailedError, type HttpRequest, Upload } from "tus-js-client";
import { ApiError, api, headers } from "../shared/api";
import type { Page, StoredUpload } from "../shared/apiTypes";

const CHUNK_BYTES = 8 * 2 ** 20;
/** An hour without any progress: long enough for a server to be restarted. */
const RETRIES_MS = [0, 500, 1000, ...Array<number>(1200).fill(3000)];
const WRONG_OFFSET = 409;
const WRONG_CHECKSUM = 460;

export interface UploadListener {
  progress(bytes: number): void;
  stalled(): void;
}

export function identity({ name, size, stamp }: Pick<StoredUpload, "name" | "size" | "stamp">): string {
  return JSON.stringify([name, size, stamp]);
}

export function stampOf(file: File): string {
  return String(file.lastModified);
}

/** The uploads that the server has stored, whole or in part. They can be resumed in any tab or browser. */
export async function earlierUploads(endpoint: string): Promise<StoredUpload[]> {
  const uploads: StoredUpload[] = [];
  for (let number = 1; ; number++) {
    const page = await api<Page<StoredUpload>>("GET", `${endpoint}?page_size=2000&page=${number}`);
    uploads.push(...page.results);
    if (!page.next) return uploads;
  }
}

/** Resolves with the upload's id. */
export function send(
  endpoint: string,
  name: string,
  file: File,
  listener: UploadListener,
  earlier?: StoredUpload,
): Promise<string> {
  return new Promise((resolve, reject) => {
    const upload = new Upload(file, {
      endpoint,
      uploadUrl: earlier && `/api/uploads/${earlier.id}/`,
      metadata: { filename: name, stamp: stampOf(file) },
      chunkSize: CHUNK_BYTES,
      retryDelays: RETRIES_MS,
      storeFingerprintForResuming: false,
      onBeforeRequest: (request) => addHeaders(request, file),
      onAfterResponse(_, response) {
        // Told 502 by a proxy while the server restarts, the library would begin the file anew.
        if (response.getStatus() >= 500) throw new Error("The server is away");
      },
      onShouldRetry({ originalResponse, causingError }) {
        const status = originalResponse?.getStatus();
        if (status) return [WRONG_OFFSET, WRONG_CHECKSUM].includes(status);
        listener.stalled();
        return !(causingError instanceof DOMException);
      },
      onProgress: (bytes) => listener.progress(bytes),
      onSuccess: () => resolve(upload.url?.split("/").at(-2) ?? ""),
      onError: (error) => reject(explained(name, error as DetailedError)),
    });
    upload.start();
  });
}

async function addHeaders(request: HttpRequest, file: File): Promise<void> {
  for (const [name, value] of Object.entries(headers())) request.setHeader(name, value);
  if (request.getMethod() !== "PATCH") return;
  const offset = Number(request.getHeader("Upload-Offset"));
  const chunk = await file.slice(offset, offset + CHUNK_BYTES).arrayBuffer();
  const digest = await crypto.subtle.digest("SHA-256", chunk);
  request.setHeader("Upload-Checksum", `sha256 ${btoa(String.fromCharCode(...new Uint8Array(digest)))}`);
}

function explained(name: string, { originalResponse: response, causingError }: DetailedError): Error {
  if (causingError instanceof DOMException) return new Error(`${name} has changed or gone. Choose it again.`);
  const body = response?.getHeader("Content-Type")?.includes("json") ? JSON.parse(response.getBody()) : null;
  return body?.detail ? new Error(body.detail) : new ApiError(response?.getStatus() ?? 0, body);
}
