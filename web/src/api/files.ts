import { Problem, type ProblemDetails } from "./problem";

function unreachable(error: Error): never {
  throw new Problem(error.message, { code: "NETWORK" });
}

/** The file routes fail with the same body as GraphQL does. Anything else came from a proxy. */
async function fetchFile(path: string, options?: RequestInit): Promise<Response> {
  const response = await fetch(path, options).catch(unreachable);
  if (response.ok) return response;
  const body = (await response.json().catch(() => ({}))) as {
    errors?: { message: string; extensions: ProblemDetails }[];
  };
  const [error] = body.errors ?? [];
  throw new Problem(error?.message ?? `HTTP ${response.status} ${response.statusText}`, error?.extensions);
}

export function saveFile(name: string, content: Blob) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Fetched before it is saved, so that a failure is shown and not saved as a file. Throws a `Problem`. */
export async function download(path: string) {
  const response = await fetchFile(path);
  const name = /filename="(.+)"/.exec(response.headers.get("content-disposition")!)![1]!;
  saveFile(name, await response.blob().catch(unreachable));
}

/** For what may not fit in memory: once the server has agreed, the browser fetches it by itself. Throws a `Problem`. */
export async function downloadLarge(path: string) {
  await (await fetchFile(path)).body?.cancel();
  Object.assign(document.createElement("a"), { href: path, download: "" }).click();
}

/** Throws a `Problem`. */
export async function upload<Data>(path: string, file: File): Promise<Data> {
  // A browser will not read a file that was saved again after it was chosen, and calls that a failure of the network.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch((error: Error) => Promise.reject(new Problem(error.message, { code: "FILE_CHANGED", field: "file" })));
  const response = await fetchFile(path, { method: "POST", body: file });
  return ((await response.json().catch(unreachable)) as { data: Data }).data;
}
