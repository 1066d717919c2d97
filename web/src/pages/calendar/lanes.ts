/** A stretch of a track, in pixels. */
export interface Stretch {
  left: number;
  width: number;
}

const LEAST_BAR = 4;
const GAP = 6;

/** Wide enough to see, however short its time. */
export function barOf(from: number, to: number, track: number): Stretch {
  const width = Math.max(LEAST_BAR, (to - from) * track);
  return { left: Math.min(from * track, track - width), width };
}

/** The room for a bar with a label over it, which starts with the bar unless that would leave the track. */
export function boxOf(bar: Stretch, label: number, track: number): Stretch {
  const width = Math.min(track, Math.max(bar.width, label));
  return { left: Math.min(bar.left, track - width), width };
}

/** Puts each in the first lane that has room, so that none covers another. */
export function inLanes<Item extends { box: Stretch }>(items: Item[]): (Item & { lane: number })[] {
  const ends: number[] = [];
  return items.map((item) => {
    const free = ends.findIndex((end) => end + GAP <= item.box.left);
    const lane = free < 0 ? ends.length : free;
    ends[lane] = item.box.left + item.box.width;
    return { ...item, lane };
  });
}

/** Near enough for the layout: a label that turns out longer is cut. Chinese letters are about twice as wide. */
export function labelWidth(text: string): number {
  const letters = [...text].reduce((sum, letter) => sum + (letter > "\u2e7f" ? 13 : 7), 0);
  return Math.min(240, 24 + letters);
}
