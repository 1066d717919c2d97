/** Told apart from each other, and from both themes' surfaces. */
// prettier-ignore
export const PALETTE = [
  "#3b82d6", "#e58a2e", "#2aa889", "#9567d8", "#df5b7d", "#c9a820",
  "#2fb1cf", "#7fa836", "#c765bf", "#b0754f", "#6470d9", "#d9583f",
] as const;

export const NO_TEAM_COLOUR = "#8b958f";

/**
 * A colour for each key. A key's own letters choose it, so that it seldom changes as others come and go, but no two
 * keys share one while there are colours left.
 */
export function assignColours(keys: readonly string[]): (key: string | null | undefined) => string {
  const colours = new Map<string | null | undefined, string>();
  const taken = new Set<number>();
  for (const key of keys.toSorted()) {
    if (taken.size === PALETTE.length) taken.clear();
    let index = [...key].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 65_521, 0) % PALETTE.length;
    while (taken.has(index)) index = (index + 1) % PALETTE.length;
    taken.add(index);
    colours.set(key, PALETTE[index]!);
  }
  return (key) => colours.get(key) ?? NO_TEAM_COLOUR;
}
