import { parseMoney, toDecimal } from "@/format/money";
import { toNumber } from "@/ui/Inputs";

/** The common changes, each with the list of the cluster file that it goes into. */
export const SECTIONS = {
  preemption: "settings",
  enforce: "settings",
  turn: "settings",
  victimOrder: "settings",
  queuePolicy: "settings",
  fairShareHalfLife: "settings",
  guarantee: "teams",
  budget: "teams",
  nodes: "series",
  price: "rates",
} as const;

export interface Change {
  kind: keyof typeof SECTIONS;
  /** A team's key or a series' id. Empty for a setting. */
  target: string;
  value: string;
}

/** The settings that are chosen from a list, in the cluster file's words. */
export const CHOICES = {
  preemption: ["true", "false"],
  enforce: ["true", "false"],
  victimOrder: ["youngest", "least-loss"],
  queuePolicy: ["priority-fifo", "fifo", "fair-share"],
} as const;

/** The settings that shorten waits on a full cluster. */
export const SHORT_WAITS: Change[] = [
  { kind: "turn", target: "", value: "1h" },
  { kind: "victimOrder", target: "", value: "least-loss" },
  { kind: "queuePolicy", target: "", value: "fair-share" },
];

const KEYS = { teams: "key", series: "id", rates: "series" };

function fieldOf({ kind, value }: Change): string {
  const budget = kind === "budget" && parseMoney(value);
  const isCount = kind === "guarantee" || kind === "nodes";
  const text = budget ? toDecimal(budget) : isCount ? String(toNumber(value) ?? "") : value.trim();
  const scalar = text === "" ? "null" : /^(\d+|true|false)$/.test(text) ? text : JSON.stringify(text);
  if (kind === "guarantee") return `quota: {max_concurrent_gpus: ${scalar}}`;
  const key = kind === "budget" ? "monthly_budget" : kind.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return `${key}: ${scalar}`;
}

/** The partial cluster file. Of two changes of one thing, the later counts. */
export function toClusterFile(changes: Change[]): string {
  const latest = new Map(changes.map((change) => [`${change.kind}/${change.target}`, change]));
  const sections = [...Map.groupBy(latest.values(), ({ kind }) => SECTIONS[kind])].map(([section, own]) => {
    if (section === "settings") return `settings: {${own.map(fieldOf).join(", ")}}`;
    const entries = [...Map.groupBy(own, ({ target }) => target)].map(
      ([target, its]) => `  - {${KEYS[section]}: ${JSON.stringify(target)}, ${its.map(fieldOf).join(", ")}}`,
    );
    return [`${section}:`, ...entries].join("\n");
  });
  return sections.join("\n");
}
