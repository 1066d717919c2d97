import { useSession } from "@/api/session";
import type { ReplaysFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Callout } from "@/ui/Callout";
import { Pill } from "@/ui/Pill";
import { useTexts } from "./texts";

type Team = ReplaysFragment["teams"][number];

const TONES = { worse: "warn", mixed: "info", better: "good" } as const;

function verdictOf({ worseIn, betterIn }: Team) {
  if (worseIn.length > 0) return betterIn.length > 0 ? "mixed" : "worse";
  return betterIn.length > 0 ? "better" : undefined;
}

export function VerdictPill({ team }: { team: Team }) {
  const t = useTexts();
  const verdict = verdictOf(team);
  return verdict && <Pill tone={TONES[verdict]}>{t(`is.${verdict}`)}</Pill>;
}

/** Who loses, who gains, and who does both. */
export function Verdicts({ teams }: { teams: Team[] }) {
  const t = useTexts();
  const common = useCommon();
  const { teamName } = useSession();
  function ways({ teamKey, worseIn, betterIn }: Team) {
    const all = [...betterIn.map((way) => t(`better.${way}`)), ...worseIn.map((way) => t(`worse.${way}`))];
    return `${teamKey ? teamName(teamKey) : common("noTeam")} (${all.join(", ")})`;
  }
  return (
    <>
      {teams.every(({ worseIn }) => worseIn.length === 0) && <Callout tone="good" title={t("nobodyWorse")} />}
      {(["worse", "mixed", "better"] as const).map((verdict) => {
        const these = teams.filter((team) => verdictOf(team) === verdict);
        return (
          these.length > 0 && (
            <Callout key={verdict} tone={TONES[verdict]} title={t(verdict, { count: these.length })}>
              {these.map(ways).join(" · ")}
            </Callout>
          )
        );
      })}
    </>
  );
}
