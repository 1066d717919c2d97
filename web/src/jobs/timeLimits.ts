import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { useDetailTexts } from "./detailTexts";

const TimeLimits = graphql(`
  query TimeLimits {
    settings {
      defaultTimeLimit
      maxTimeLimit
    }
  }
`);

const ifSet = (value?: string) => (value === "off" ? undefined : value);

/** The limit of a job that states none, and a sentence on the longest. Each is missing where nothing is set. */
export function useTimeLimits() {
  const t = useDetailTexts();
  const { isAdmin } = useSession();
  const settings = useLiveQuery(TimeLimits, {}, ["CONFIG"]).data?.settings;
  const longest = ifSet(settings?.maxTimeLimit);
  return {
    byDefault: ifSet(settings?.defaultTimeLimit) ?? longest,
    atMost: longest ? t(isAdmin ? "membersAtMost" : "atMost", { longest }) : "",
  };
}

/** As a person would type it. */
export function typedDuration(seconds: number): string {
  return seconds % 3600 === 0 ? `${seconds / 3600}h` : seconds % 60 === 0 ? `${seconds / 60}m` : `${seconds}s`;
}
