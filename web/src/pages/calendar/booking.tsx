import type { ReactNode } from "react";
import { secondsBetween, useFormat } from "@/format";
import { graphql } from "@/gql";
import type { BookedGpusFragment, BookingState as State } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Dim } from "@/ui/Cells";
import { Pill, type Tone } from "@/ui/Pill";
import { Time } from "@/ui/Time";
import { useTexts } from "./texts";

graphql(`
  fragment BookedGpus on Booking {
    id
    state
    teamKey
    series
    gpus
    startsAt
    endsAt
    cancelledAt
    note
  }

  fragment BookingInFull on Booking {
    ...BookedGpus
    gpusInUse
    bookedGpuHours
    unusedGpuHours
    canCancel
    clash {
      ...Clash
    }
  }
`);

/** States and hours change with time alone. */
export const REFRESH = { everyMs: 30_000 };

const TONES: Record<State, Tone> = { COMING: "info", ACTIVE: "good", OVER: "neutral", CANCELLED: "neutral" };

export function BookingState({ state }: { state: State }) {
  const t = useTexts();
  return (
    <Pill tone={TONES[state]} dot={state === "ACTIVE"}>
      {t(`state.${state}`)}
    </Pill>
  );
}

/** What is booked, or asked for, as rows of `Facts`. */
export function useBookingFacts() {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  return ({ gpus, series, startsAt, endsAt, cancelledAt, note }: BookedGpusFragment): [string, ReactNode][] => [
    [common("gpus"), <strong key="gpus">{t("size", { gpus, series })}</strong>],
    [t("from"), <Time key="from" at={startsAt} />],
    [
      t("to"),
      <>
        <Time at={endsAt} /> <Dim>· {format.duration(secondsBetween(startsAt, endsAt))}</Dim>
      </>,
    ],
    [t("cancelledAt"), cancelledAt && <Time key="cancelled" at={cancelledAt} />],
    [t("purpose"), note],
  ];
}
