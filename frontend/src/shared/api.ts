const TIMEOUT_MS = 30_000;

/** `status` is 0 where the server was not reached. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly body: unknown,
  ) {
    super(explain(status, body));
  }
}

function explain(status: number, body: unknown): string {
  if (status === 0) return "The server cannot be reached. Check the connection and try again.";
  if (status === 401) return "You are signed out. Sign in again.";
  if (status === 413) return "That is more than the server accepts at once.";
  if (!body || typeof body !== "object") return `The server could not do that (error ${status}).`;
  if ("detail" in body) return String(body.detail);
  return Object.entries(body)
    .map(([field, problems]) => `${field.replaceAll("_", " ")}: ${Object.values(problems).flat().join(" ")}`)
    .join(" ");
}

export function headers(): Record<string, string> {
  return {
    // Read anew each time: signing in again in another tab changes it.
    "X-CSRFToken": /(?:^|; )csrftoken=([^;]*)/.exec(document.cookie)?.[1] ?? "",
    "X-Coverslip-User": document.body.dataset.user ?? "",
  };
}

export async function api<T>(method: string, url: string, body?: unknown): Promise<T> {
  const response = await fetch(url, {
    method,
    headers: { ...headers(), "Content-Type": "application/json" },
    body: body === undefined ? undefined : JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new ApiError(0, null);
  });
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new ApiError(response.status, answer);
  // A proxy's own page, or an answer that was cut off, is no acknowledgement.
  if (answer === null && response.status !== 204) throw new ApiError(0, null);
  return answer as T;
}

/** Whether the same request may well succeed a moment later. */
export function isPassing({ status }: ApiError): boolean {
  return [0, 429, 502, 503, 504].includes(status);
}

/** Of a request for live help: whether that is switched off, or lacks something. The error's message says which. */
export function isUnavailable({ status }: ApiError): boolean {
  return status === 409;
}
