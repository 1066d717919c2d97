import type { Problem } from "@/api/problem";

/** The most pressing first. */
const TONES = ["bad", "warn", "info"] as const;

/** A sentence, and the page where one acts on it. */
export interface Sentence {
  text: string;
  to: string;
}

export interface Concern extends Sentence {
  tone: (typeof TONES)[number];
}

/** What one role asks first. A hook that gives one gives null to a person who does not have that question. */
export interface Answer {
  question: "jobs" | "means" | "close" | "needs";
  concerns: Concern[];
  /** Said only when there is no concern. */
  allWell?: string;
  /** How things stand, whether well or not. */
  facts?: Sentence[];
  isLoading?: boolean;
  problem?: Problem;
}

/** Until its query has answered, nothing is claimed. */
export function unanswered(question: Answer["question"], problem?: Problem): Answer {
  return { question, concerns: [], problem, isLoading: !problem };
}

export const concern = (tone: Concern["tone"], to: string, text: string): Concern => ({ tone, to, text });

export const present = <Item>(items: (Item | false | null | undefined)[]) => items.filter(Boolean) as Item[];

export const rankOf = ({ tone }: Concern) => TONES.indexOf(tone);

export const urgencyOf = ({ concerns }: Answer) => Math.min(TONES.length, ...concerns.map(rankOf));
