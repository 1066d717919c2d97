import { useSearchParams } from "react-router";

/** Filters that live in the address, so that they can be shared and survive a reload. Defaults are left out of it. */
export function useUrlState<Key extends string>(defaults: Record<Key, string>) {
  const [params, setParams] = useSearchParams();
  const keys = Object.keys(defaults) as Key[];
  const values = Object.fromEntries(keys.map((key) => [key, params.get(key) ?? defaults[key]])) as Record<Key, string>;

  /** Each change is a step that Back undoes, but for further letters of what is being typed. */
  function set(changes: Partial<Record<Key, string | null>>, { isTyped = false } = {}) {
    // The address itself, since `params` may be older than a change made a moment ago.
    const next = new URLSearchParams(location.search);
    const replace = isTyped && Object.keys(changes).every((key) => next.has(key));
    for (const [key, value] of Object.entries(changes) as [Key, string | null][]) {
      if (value === null || value === defaults[key]) next.delete(key);
      else next.set(key, value);
    }
    setParams(next, { replace });
  }
  return [values, set] as const;
}
