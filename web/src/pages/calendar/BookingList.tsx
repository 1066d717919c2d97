import { Box, Button, Checkbox, Group, Stack, Text } from "@mantine/core";
import { IconCalendarEvent } from "@tabler/icons-react";
import { useLiveQuery } from "@/api/live";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { BookingInFullFragment as Booking } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Callout } from "@/ui/Callout";
import { Dim, Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { TeamLabel } from "@/ui/TeamLabel";
import { Time } from "@/ui/Time";
import { BookingState, REFRESH } from "./booking";
import { useClashWording } from "./clash";
import { useTexts } from "./texts";

const Bookings = graphql(`
  query CalendarBookings($includePast: Boolean!, $first: Int!, $after: String) {
    bookings(includePast: $includePast, first: $first, after: $after) {
      totalCount
      pageInfo {
        hasNextPage
        endCursor
      }
      nodes {
        ...BookingInFull
      }
    }
  }
`);

interface BookingListProps {
  includePast: boolean;
  onIncludePast: (wanted: boolean) => void;
  onCancel: (booking: Booking) => void;
}

export function BookingList({ includePast, onIncludePast, onCancel }: BookingListProps) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const paging = usePaging("bookings", includePast, 20);
  const query = useLiveQuery(Bookings, { includePast, ...paging.variables }, ["CONFIG", "JOBS"], REFRESH);
  const past = (
    <Checkbox
      label={t("includePast")}
      checked={includePast}
      onChange={(event) => onIncludePast(event.currentTarget.checked)}
    />
  );
  const figure = (header: string, value: (booking: Booking) => string | false) =>
    ({ header, align: "right", from: "md", cell: (booking: Booking) => value(booking) || <Dim>–</Dim> }) as const;
  const cancel = (booking: Booking) =>
    booking.canCancel && (
      <Button
        size="xs"
        variant="default"
        aria-label={t("cancelOne", { id: booking.id })}
        onClick={() => onCancel(booking)}
      >
        {common("cancel")}
      </Button>
    );

  return (
    <Panel title={t("bookings")} description={t("bookingsHelp")} actions={past} flush>
      <Loaded query={query}>
        {({ bookings }) => (
          <div>
            <DataTable
              label={t("bookings")}
              rows={bookings.nodes}
              rowKey={({ id }) => id!}
              empty={
                <Empty icon={IconCalendarEvent} title={t(includePast ? "noBookings" : "noneAhead")}>
                  {t("noBookingsBody")}
                </Empty>
              }
              columns={[
                { header: t("BOOKING"), cell: (booking) => <Summary booking={booking} /> },
                { header: t("when"), from: "md", cell: (booking) => <When booking={booking} /> },
                figure(
                  t("inUse"),
                  ({ gpusInUse: used, gpus }) => used != null && common("usedOf", { used, limit: gpus }),
                ),
                figure(t("bookedHours"), (each) => each.bookedGpuHours > 0 && format.number(each.bookedGpuHours)),
                figure(t("unusedHours"), (each) => each.bookedGpuHours > 0 && format.number(each.unusedGpuHours)),
                { align: "right", cell: cancel },
              ]}
            />
            <Pager paging={paging} {...bookings} />
          </div>
        )}
      </Loaded>
    </Panel>
  );
}

function When({ booking: { startsAt, endsAt, cancelledAt } }: { booking: Booking }) {
  const t = useTexts();
  const format = useFormat();
  return (
    <Noted note={cancelledAt && t("wasCancelled", { time: format.dateTime(cancelledAt) })}>
      <Time at={startsAt} /> – <Time at={endsAt} />
    </Noted>
  );
}

/** On a narrow screen it also has what the other columns would. */
function Summary({ booking }: { booking: Booking }) {
  const t = useTexts();
  const format = useFormat();
  const wordClash = useClashWording();
  const { id, teamKey, gpus, series, state, note, clash, gpusInUse, bookedGpuHours, unusedGpuHours } = booking;
  const hours = { unused: format.number(unusedGpuHours), booked: format.number(bookedGpuHours) };
  return (
    <Stack gap={4} maw={460} style={{ overflowWrap: "anywhere" }}>
      <Group gap="2px 10px">
        <TeamLabel team={teamKey} />
        <strong>{t("size", { gpus, series })}</strong>
        <Dim>#{id}</Dim>
        <BookingState state={state!} />
      </Group>
      {note && (
        <Text size="xs" c="dimmed" lineClamp={2}>
          {note}
        </Text>
      )}
      <Box hiddenFrom="md" fz="xs">
        <When booking={booking} />
        {gpusInUse != null && <div>{t("inUseLine", { used: gpusInUse, gpus })}</div>}
        {bookedGpuHours > 0 && <div>{t("hoursLine", hours)}</div>}
      </Box>
      {clash && <Callout tone="warn">{wordClash(clash, "made")}</Callout>}
    </Stack>
  );
}
