import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { ClashFragment } from "@/gql/graphql";
import { useLanguage } from "@/i18n";
import { useTexts } from "./texts";

graphql(`
  fragment Clash on BookingClash {
    code
    series
    teams
    mostGpus
  }
`);

const MOST_NAMED = 5;

/** What a booking that is `asked` for would break, or what one that is `made` has come to break, and what would fit. */
export function useClashWording() {
  const t = useTexts();
  const language = useLanguage();
  const { teamName } = useSession();
  return ({ code, series, teams, mostGpus }: ClashFragment, stage: "asked" | "made") => {
    const names = teams.slice(0, MOST_NAMED).map(teamName);
    if (teams.length > MOST_NAMED) names.push(t("moreTeams", { count: teams.length - MOST_NAMED }));
    const problem = t(`${stage}.${code}`, { series, teams: new Intl.ListFormat(language).format(names) });
    return [problem, t(mostGpus ? "mostFit" : "noneFit", { count: mostGpus })].join(language === "en" ? " " : "");
  };
}
