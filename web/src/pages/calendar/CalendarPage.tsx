import { ActionIcon, Button, Group, SegmentedControl, Text } from "@mantine/core";
import { IconCalendarPlus, IconChevronLeft, IconChevronRight, IconServer2 } from "@tabler/icons-react";
import { useMemo } from "react";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { BookedGpusFragment, CalendarItemFragment } from "@/gql/graphql";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { useNow } from "@/ui/Time";
import { useUrlState } from "@/ui/urlState";
import { useDialog } from "@/ui/useDialog";
import { BookDialog } from "./BookDialog";
import { BookingList } from "./BookingList";
import { BookingDialog, CancelDialog, MaintenanceDialog } from "./EntryDialogs";
import { dateAt, isDate, spanOf, VIEWS, type Span } from "./span";
import { useTexts } from "./texts";
import { Timeline } from "./Timeline";

const Calendar = graphql(`
  query Calendar($startsAt: DateTime!, $endsAt: DateTime!) {
    series {
      ...CalendarSeries
    }
    teams {
      key
      canManage
    }
    calendar(startsAt: $startsAt, endsAt: $endsAt) {
      ...CalendarItem
    }
  }
`);

export default function CalendarPage() {
  const t = useTexts();
  const { isAuditor, settings } = useSession();
  const zone = settings.timezone;
  const { dialog, open } = useDialog();
  const now = useNow(30_000);
  const [url, setUrl] = useUrlState({ view: "week", date: "", show: "ahead" });
  const view = VIEWS.find((each) => each === url.view) ?? "week";
  const date = isDate(url.date) ? url.date : dateAt(now, zone);
  const span = useMemo(() => spanOf(view, date, zone), [view, date, zone]);
  const times = { startsAt: new Date(span.start).toISOString(), endsAt: new Date(span.end).toISOString() };
  const query = useLiveQuery(Calendar, times, ["CONFIG"]);

  const teams = isAuditor ? [] : (query.data?.teams.filter((team) => team.canManage).map(({ key }) => key) ?? []);
  const bookable = query.data?.series.filter(({ total }) => total > 0) ?? [];
  function showBooked(startsAt: string) {
    const start = Date.parse(startsAt);
    if (start < span.start || start >= span.end) setUrl({ date: dateAt(start, zone) });
  }
  const book = () =>
    open((close) => (
      <BookDialog teams={teams} series={bookable} earliest={span.start} onBooked={showBooked} onClose={close} />
    ));
  const bookButton = teams.length > 0 && bookable.length > 0 && (
    <Button leftSection={<IconCalendarPlus size={16} aria-hidden />} onClick={book}>
      {t("book")}
    </Button>
  );
  const cancel = (booking: BookedGpusFragment) => open((close) => <CancelDialog booking={booking} onClose={close} />);
  const inspect = (entry: CalendarItemFragment) =>
    open((close) =>
      entry.booking ? (
        <BookingDialog id={entry.booking.id!} startsAt={entry.startsAt} onCancel={cancel} onClose={close} />
      ) : (
        <MaintenanceDialog entry={entry} onClose={close} />
      ),
    );

  return (
    <Page title={t("title")} description={t("description", { zone })} actions={bookButton}>
      <Panel>
        <Toolbar span={span} onChange={setUrl} />
        <Loaded query={query}>
          {({ series, calendar }) =>
            series.length === 0 ? (
              <Empty icon={IconServer2} title={t("noSeries")} />
            ) : (
              <Timeline span={span} now={now} series={series} entries={calendar} onOpen={inspect} />
            )
          }
        </Loaded>
      </Panel>
      <BookingList
        includePast={url.show === "all"}
        onIncludePast={(wanted) => setUrl({ show: wanted ? "all" : null })}
        onCancel={cancel}
      />
      {dialog}
    </Page>
  );
}

function Toolbar({ span, onChange }: { span: Span; onChange: (to: { view?: string; date?: string }) => void }) {
  const t = useTexts();
  const format = useFormat();
  const { view, start, end, days } = span;
  const name =
    view === "month" ? format.month(days[0]!.date.slice(0, 7)) : `${format.day(start)} – ${format.date(end - 1)}`;
  const step = (way: "previous" | "next", Picture: typeof IconChevronLeft) => (
    <ActionIcon
      variant="default"
      size="input-sm"
      aria-label={t(`${way}.${view}`)}
      onClick={() => onChange({ date: span[way] })}
    >
      <Picture size={16} aria-hidden />
    </ActionIcon>
  );
  return (
    <Group gap="xs" mb="md">
      <Text fw={600} size="lg" flex="1 1 14rem" aria-live="polite">
        {name}
      </Text>
      <Group gap={6}>
        {step("previous", IconChevronLeft)}
        <Button variant="default" onClick={() => onChange({ date: "" })}>
          {t("today")}
        </Button>
        {step("next", IconChevronRight)}
      </Group>
      <SegmentedControl
        aria-label={t("view")}
        value={view}
        onChange={(value) => onChange({ view: value })}
        data={VIEWS.map((value) => ({ value, label: t(`view.${value}`) }))}
      />
    </Group>
  );
}
