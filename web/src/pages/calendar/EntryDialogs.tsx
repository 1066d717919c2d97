import { Button, Group, Text } from "@mantine/core";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { BookedGpusFragment, BookingInFullFragment, CalendarItemFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Callout } from "@/ui/Callout";
import { Facts } from "@/ui/Figures";
import { ConfirmDialog, Dialog } from "@/ui/Form";
import { Loaded } from "@/ui/Loaded";
import { TeamLabel } from "@/ui/TeamLabel";
import { Time } from "@/ui/Time";
import { BookingState, REFRESH, useBookingFacts } from "./booking";
import { useClashWording } from "./clash";
import { useTexts } from "./texts";

const BookingsAt = graphql(`
  query BookingsAt($startsAt: DateTime!, $endsAt: DateTime!) {
    calendar(startsAt: $startsAt, endsAt: $endsAt) {
      booking {
        ...BookingInFull
      }
    }
  }
`);

const CancelBooking = graphql(`
  mutation CancelBooking($id: ID!) {
    cancelBooking(id: $id) {
      id
    }
  }
`);

interface BookingDialogProps {
  id: string;
  startsAt: string;
  onCancel: (booking: BookedGpusFragment) => void;
  onClose: () => void;
}

/** One booking, live. It is found among those that hold as it starts, since the list may have it on any page. */
export function BookingDialog({ id, startsAt, onCancel, onClose }: BookingDialogProps) {
  const t = useTexts();
  const endsAt = new Date(Date.parse(startsAt) + 1000).toISOString();
  const query = useLiveQuery(BookingsAt, { startsAt, endsAt }, ["CONFIG", "JOBS"], REFRESH);
  return (
    <Dialog title={t("oneBooking", { id })} onClose={onClose}>
      <Loaded query={query}>
        {({ calendar }) => {
          const booking = calendar.find((entry) => entry.booking?.id === id)?.booking;
          return booking ? <Details booking={booking} onCancel={onCancel} /> : <Callout>{t("gone")}</Callout>;
        }}
      </Loaded>
    </Dialog>
  );
}

function Details({ booking, onCancel }: { booking: BookingInFullFragment } & Pick<BookingDialogProps, "onCancel">) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const factsOf = useBookingFacts();
  const wordClash = useClashWording();
  const { gpusInUse: used, bookedGpuHours, clash } = booking;
  return (
    <>
      <Facts
        facts={[
          [common("team"), <TeamLabel key="team" team={booking.teamKey} />],
          [common("state"), <BookingState key="state" state={booking.state!} />],
          ...factsOf(booking),
          [t("inUse"), used != null && common("usedOf", { used, limit: booking.gpus })],
          [t("bookedHours"), bookedGpuHours > 0 && format.number(bookedGpuHours)],
          [t("unusedHours"), bookedGpuHours > 0 && format.number(booking.unusedGpuHours)],
        ]}
      />
      {clash && <Callout tone="warn">{wordClash(clash, "made")}</Callout>}
      {booking.canCancel && (
        <Group justify="flex-end">
          <Button variant="default" onClick={() => onCancel(booking)}>
            {t("cancelOne", { id: booking.id })}
          </Button>
        </Group>
      )}
    </>
  );
}

export function CancelDialog({ booking, onClose }: { booking: BookedGpusFragment; onClose: () => void }) {
  const t = useTexts();
  const common = useCommon();
  const factsOf = useBookingFacts();
  return (
    <ConfirmDialog
      title={t("cancelOne", { id: booking.id })}
      confirmLabel={t("confirmCancel")}
      cancelLabel={common("goBack")}
      danger
      onConfirm={() => request(CancelBooking, { id: booking.id! })}
      onClose={onClose}
    >
      <Facts facts={[[common("team"), <TeamLabel key="team" team={booking.teamKey} plain />], ...factsOf(booking)]} />
      <Text size="sm">{t("cancelBody")}</Text>
    </ConfirmDialog>
  );
}

export function MaintenanceDialog({ entry, onClose }: { entry: CalendarItemFragment; onClose: () => void }) {
  const t = useTexts();
  const common = useCommon();
  const { gpus, series, node, startsAt, endsAt, note } = entry;
  return (
    <Dialog title={t("MAINTENANCE")} onClose={onClose}>
      <Facts
        facts={[
          [common("gpus"), t("size", { gpus, series })],
          [t("node"), node],
          [t("from"), <Time key="from" at={startsAt} />],
          [t("to"), endsAt ? <Time key="to" at={endsAt} /> : t("untilEnded")],
          [t("note"), note],
        ]}
      />
    </Dialog>
  );
}
