import { Anchor } from "@mantine/core";
import { IconShieldOff, IconTool } from "@tabler/icons-react";
import { Link, useLocation } from "react-router";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { useSentence } from "@/sentences";
import { Callout } from "@/ui/Callout";
import { isIdleTurn, useRiskWording } from "./risks";
import { useTexts } from "./texts";

const Warnings = graphql(`
  query Warnings($isAdmin: Boolean!) {
    scheduler {
      backend
      backendProblem
      problem
      hasLeader
    }
    drains {
      series
      node
      note
    }
    isolation @include(if: $isAdmin) {
      sharesSecrets
    }
    guaranteeRisks @include(if: $isAdmin) {
      ...Risk
    }
  }
`);

/** What is true of the whole cluster and changes what any page means. */
export function Banners() {
  const t = useTexts();
  const say = useSentence();
  const { isAdmin, settings } = useSession();
  const wordRisks = useRiskWording();
  const isOverview = useLocation().pathname === "/";
  // A leader that dies announces nothing, so this also asks by the clock.
  const { data } = useLiveQuery(Warnings, { isAdmin }, ["CONFIG", "SCHEDULER"], { everyMs: 30_000 });
  const { scheduler, drains = [], guaranteeRisks = [] } = data ?? {};
  const [drain] = drains;
  // The overview lists these among what needs an admin.
  const [risk, ...otherRisks] = isOverview ? [] : wordRisks(guaranteeRisks);
  const linkTo = (page: string, label: Parameters<typeof t>[0]) =>
    isAdmin && (
      <Anchor component={Link} to={`/admin/${page}`} inherit fw={560} c="var(--tone)" underline="always">
        {t(label)}
      </Anchor>
    );

  return (
    <>
      {scheduler?.problem && (
        <Callout
          tone="bad"
          title={t(
            scheduler.hasLeader ? (scheduler.backendProblem ? "backendDown" : "stalled") : "noLeader",
            scheduler,
          )}
        >
          {t("nothingStarts")} {isAdmin && scheduler.hasLeader && say(scheduler.problem)}
        </Callout>
      )}
      {data?.isolation?.sharesSecrets && (
        <Callout tone="warn" icon={IconShieldOff} title={t("sharedAccount")}>
          {t("sharedAccountBody")}
        </Callout>
      )}
      {!settings.enforce && (
        <Callout icon={IconShieldOff} title={t("soft")} action={linkTo("settings", "settings")}>
          {t("softBody")}
        </Callout>
      )}
      {drain && (
        <Callout
          tone="warn"
          icon={IconTool}
          title={
            drains.length > 1
              ? t("drainedMany", { count: drains.length })
              : t(drain.node ? "drainedNode" : drain.series ? "drainedSeries" : "drainedCluster", drain)
          }
          action={linkTo("hardware", "hardware")}
        >
          {[...new Set(drains.map(({ note }) => note))].join(" · ")}
        </Callout>
      )}
      {guaranteeRisks.some(isIdleTurn) && (
        <Callout tone="warn" title={t("noTurns")} action={linkTo("settings", "settings")}>
          {t("risk.TURN_WITHOUT_LENDING")}
        </Callout>
      )}
      {risk && (
        <Callout tone="warn" title={t("atRisk")} action={linkTo("teams", "teamsAndProjects")}>
          {risk}
          {otherRisks.length > 0 && (
            <details>
              <summary>{t("moreRisks", { count: otherRisks.length })}</summary>
              {otherRisks.map((other) => (
                <div key={other}>{other}</div>
              ))}
            </details>
          )}
        </Callout>
      )}
    </>
  );
}
