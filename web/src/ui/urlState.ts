import { useSearchParams } from "react-router";

/** Filters that live in the address, so that they can be shared and survive a reload. Defaults are left out of it. */
export function useUrlState<Key extends string>(defaults: Record<Key, string>) {
  const [params, setParams] = useSearchParams();
  const keys = Object.keys(defaults) as Key[];
  const values = Object.fromEntries(keys.map((key) => [key, params.get(key) ?? defaults[key]])) as Record<Key, string>;

  function set(changes: Partial<Record<Key, string | null>>) {
    // The address itself, since `params` may be older than a change made a moment ago.
    const next = new URLSearchParams(location.search);
    for (const [key, value] of Object.entries(changes) as [Key, string | null][]) {
      if (value === null || value === defaults[key]) next.delete(key);
      else next.set(key, value);
    }
    setParams(next, { replace: true });
  }
  return [values, set] as const;
}
