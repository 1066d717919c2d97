/** A change rests on the configuration as the person saw it. The server refuses it if the same part has changed since. */
let basis: string | undefined;

/** Queries are asked again each at its own pace, so a page that edits selects `revision` along with what it shows. */
const ofPage = new Map<object, number>();
let ofSession: string | undefined;

export const shownRevision = () => (ofPage.size ? String(Math.min(...ofPage.values())) : ofSession);

/** The answer that `query` now shows, or none once it has left the screen. */
export function noteShownAnswer(query: object, data?: unknown) {
  const revision = (data as { revision?: string } | undefined)?.revision;
  if (revision) ofPage.set(query, Number(revision));
  else ofPage.delete(query);
}

export function noteSessionRevision(revision: string) {
  ofSession = revision;
}

/** The mutations that `work` sends rest on this revision. */
export async function restingOn<Result>(revision: string | undefined, work: () => Promise<Result>): Promise<Result> {
  basis = revision;
  try {
    return await work();
  } finally {
    basis = undefined;
  }
}

export const seenHeaders = (): Record<string, string> => (basis ? { "Allot-Seen-Revision": basis } : {});
