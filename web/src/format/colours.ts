/** Told apart from each other and from both themes' surfaces; the first half most easily. */
// prettier-ignore
export const PALETTE = [
  "#3f83d8", "#8fb33f", "#27a587", "#e0698a", "#9270dc", "#e8a03a",
  "#35b5d3", "#d9603f", "#c765bf", "#a97c58", "#5562c4", "#c9b62e",
] as const;
const BANK = PALETTE.length / 2;

export const NO_TEAM_COLOUR = "#8b958f";

/**
 * A colour for each key. A key's own letters choose it, so that it seldom changes as others come and go, but no two
 * keys share one while there are colours left.
 */
export function assignColours(keys: readonly string[]): (key: string | null | undefined) => string {
  const colours = new Map<string | null | undefined, string>();
  const taken = new Set<number>();
  for (const [position, key] of keys.toSorted().entries()) {
    if (taken.size === BANK) taken.clear();
    let index = [...key].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 65_521, 0) % BANK;
    while (taken.has(index)) index = (index + 1) % BANK;
    taken.add(index);
    colours.set(key, PALETTE[(position - (position % BANK) + index) % PALETTE.length]!);
  }
  return (key) => colours.get(key) ?? NO_TEAM_COLOUR;
}
