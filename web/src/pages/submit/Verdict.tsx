import { IconHourglass } from "@tabler/icons-react";
import { useEffect, useEffectEvent } from "react";
import { useLiveQuery } from "@/api/live";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { SubmitJobInput } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Gates, OverlookedGates } from "@/jobs/Gates";
import { ExpectedStart } from "@/jobs/ExpectedStart";
import { NotApplied } from "@/jobs/NotApplied";
import { useSizeWording } from "@/jobs/size";
import { Callout } from "@/ui/Callout";
import { Facts } from "@/ui/Figures";
import { Loaded, useProblemText } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { TeamLabel } from "@/ui/TeamLabel";
import { useTexts } from "./texts";

const CheckJob = graphql(`
  query CheckJob($input: SubmitJobInput!) {
    checkJob(input: $input) {
      admitted
      gpus
      pricePerHour
      queuePlace
      notApplied {
        option
      }
      team {
        key
      }
      reasons {
        ...Reason
      }
      overlookedReasons {
        ...Reason
      }
      forecast {
        ...Forecast
      }
    }
    series {
      id
      free
      total
    }
  }
`);

interface VerdictProps {
  input: SubmitJobInput;
  series?: string;
  /** Called when a job that would have been refused no longer would be. */
  onAdmitted: () => void;
}

/** What would become of the job, from the scheduler's own code. It follows both the form and the cluster. */
export function Verdict({ input, series, onAdmitted }: VerdictProps) {
  const t = useTexts();
  const common = useCommon();
  const size = useSizeWording();
  const format = useFormat();
  const query = useLiveQuery(CheckJob, { input }, ["JOBS", "CONFIG"], { everyMs: 15_000 });
  const explain = useProblemText();
  const isAdmitted = query.data?.checkJob.admitted;
  const report = useEffectEvent(onAdmitted);
  useEffect(() => void (isAdmitted && report()), [isAdmitted]);

  if (query.problem?.details.field) {
    return (
      <Panel title={t("check")}>
        <Callout tone="neutral" role="status">
          {explain(query.problem)}
        </Callout>
      </Panel>
    );
  }
  return (
    <Panel title={t("check")} description={input.array && t("firstTask")}>
      <Loaded query={query}>
        {({ checkJob: check, series: allSeries }) => {
          const gpus = allSeries.find(({ id }) => id === series);
          const isHopeless = check.reasons.some(({ detail }) => detail === "NEVER");
          const waits = check.admitted && check.reasons.length > 0 && !isHopeless;
          const starts = check.admitted && check.reasons.length === 0;
          return (
            <>
              <Callout
                role="status"
                tone={waits ? "warn" : starts ? "good" : "bad"}
                icon={waits ? IconHourglass : undefined}
                title={t(
                  waits ? "wouldWait" : starts ? "wouldStart" : isHopeless ? "wouldNeverStart" : "wouldBeRefused",
                )}
              />
              <Facts
                facts={[
                  [
                    t("price"),
                    check.pricePerHour ? (
                      <b>{common("perHour", { amount: format.price(check.pricePerHour) })}</b>
                    ) : (
                      t("unpriced")
                    ),
                  ],
                  [t("paidBy"), <TeamLabel key="team" team={check.team?.key} plain />],
                  [common("gpus"), size(check.gpus, series)],
                  [
                    t("freeNow"),
                    gpus &&
                      check.gpus > 0 &&
                      common("usedOf", { used: format.number(gpus.free), limit: format.number(gpus.total) }),
                  ],
                ]}
              />
              {check.reasons.length > 0 && <Gates reasons={check.reasons} isMine />}
              {waits && <ExpectedStart place={check.queuePlace} forecast={check.forecast} />}
              <NotApplied options={check.notApplied} />
              <OverlookedGates reasons={check.overlookedReasons} />
            </>
          );
        }}
      </Loaded>
    </Panel>
  );
}
