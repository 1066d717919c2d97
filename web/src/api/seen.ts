/** A change rests on the configuration as the person saw it. The server refuses it if the same part has changed since. */
let shown: string | undefined;
let basis: string | undefined;

export const shownRevision = () => shown;

export function noteShownRevision(revision: string) {
  shown = revision;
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
