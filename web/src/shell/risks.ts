import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { RiskFragment } from "@/gql/graphql";
import { useLanguage } from "@/i18n";
import { useTexts } from "./texts";

graphql(`
  fragment Risk on GuaranteeRisk {
    code
    teamKey
    project
    series
    guaranteed
    available
  }
`);

/** An idle turn puts no guarantee at risk, and is mended on another page. */
export const isIdleTurn = ({ code }: RiskFragment) => code === "TURN_WITHOUT_LENDING";

/** A sentence for each thing that puts a guarantee at risk. */
export function useRiskWording() {
  const t = useTexts();
  const { teamName } = useSession();
  const gap = useLanguage() === "en" ? "" : " ";
  return (risks: RiskFragment[]) =>
    risks
      .filter((each) => !isIdleTurn(each))
      .map((each) =>
        t(`risk.${each.code}`, {
          ...each,
          team: teamName(each.teamKey ?? ""),
          series: each.series ? `${gap}${each.series} ` : "",
        }),
      );
}
