import { useEffect, useState } from "react";
import { useSession } from "@/api/session";

const PREFIX = "allotment-draft:";
const keyOf = (username: string, name: string) => `${PREFIX}${username}:${name}`;

export const hasDraft = (username: string, name: string) => keyOf(username, name) in localStorage;

/**
 * What the person had typed under this name when they left, for a form's first values. It lasts as long as the tab, or
 * in `localStorage` until they sign out.
 */
export function useDraft<Value>(name: string, storage: Storage = sessionStorage) {
  const key = keyOf(useSession().me.username, name);
  const [kept] = useState(() => JSON.parse(storage.getItem(key) ?? "null") as Value | null);
  return { key, storage, kept, forget: () => storage.removeItem(key) };
}

/** Keeps the draft up to date. Null forgets it. */
export function useKeeping<Value>({ key, storage }: ReturnType<typeof useDraft<Value>>, value: Value | null) {
  const text = value === null ? null : JSON.stringify(value);
  useEffect(() => {
    storage.removeItem(key);
    try {
      if (text !== null) storage.setItem(key, text);
    } catch {
      // Megabytes of it come from a file, which the person still has.
    }
  }, [key, storage, text]);
}

export function forgetDrafts() {
  for (const storage of [sessionStorage, localStorage]) {
    for (const key of Object.keys(storage)) if (key.startsWith(PREFIX)) storage.removeItem(key);
  }
}
