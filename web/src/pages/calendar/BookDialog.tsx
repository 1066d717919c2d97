import { Button, NativeSelect, SimpleGrid, Text, Textarea, TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { useState } from "react";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { Problem } from "@/api/problem";
import { useSession } from "@/api/session";
import { secondsBetween, useFormat } from "@/format";
import { addDays, instantOf, isInRange } from "@/format/zone";
import { graphql } from "@/gql";
import type { BookingInput, CalendarSeriesFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Callout } from "@/ui/Callout";
import { FormDialog, useForm } from "@/ui/Form";
import { QuantityInput, TimeInput, toNumber, type Quantity } from "@/ui/Inputs";
import { useProblemText } from "@/ui/Loaded";
import { useToast } from "@/ui/toast";
import { useClashWording } from "./clash";
import { dateAt } from "./span";
import { useTexts } from "./texts";

const CheckBooking = graphql(`
  query CheckBooking($input: BookingInput!) {
    checkBooking(input: $input) {
      ...Clash
    }
  }
`);

const RequestBooking = graphql(`
  mutation RequestBooking($input: BookingInput!, $reason: String!) {
    requestBooking(input: $input, reason: $reason) {
      id
    }
  }
`);

const CreateBooking = graphql(`
  mutation CreateBooking($input: BookingInput!) {
    createBooking(input: $input) {
      startsAt
    }
  }
`);

type Draft = Record<"team" | "series" | "from" | "to" | "note" | "reason", string> & { gpus: Quantity };

/** Null while a number or a time is half typed. */
function wantedOf({ team, series, gpus, from, to }: Draft, zone: string): BookingInput | null {
  const count = toNumber(gpus);
  if (count === null || !Number.isInteger(count) || !isInRange(from) || !isInRange(to)) return null;
  return { team, series, gpus: count, startsAt: instantOf(from, zone), endsAt: instantOf(to, zone) };
}

interface BookDialogProps {
  teams: string[];
  series: CalendarSeriesFragment[];
  /** The form begins with this day, or with tomorrow if that is later. */
  earliest: number;
  onBooked: (startsAt: string) => void;
  onClose: () => void;
}

/** An admin books at once; an owner asks. */
export function BookDialog({ teams, series, earliest, onBooked, onClose }: BookDialogProps) {
  const t = useTexts();
  const common = useCommon();
  const toast = useToast();
  const { isAdmin, teamName, settings } = useSession();
  const zone = settings.timezone;
  const [initial] = useState((): Draft => {
    const day = [dateAt(earliest, zone), addDays(dateAt(Date.now(), zone), 1)].toSorted()[1];
    const times = { from: `${day}T09:00`, to: `${day}T18:00` };
    return { team: teams[0]!, series: series[0]!.id, gpus: "", ...times, note: "", reason: "" };
  });
  const form = useForm(initial, async (draft) => {
    const wanted = wantedOf(draft, zone);
    if (!wanted) throw new Problem(t("incomplete"));
    const input = { ...wanted, note: draft.note.trim() || null };
    if (isAdmin) onBooked((await request(CreateBooking, { input })).createBooking.startsAt);
    else await request(RequestBooking, { input, reason: draft.reason });
    toast({ message: t(isAdmin ? "booked" : "asked") });
    onClose();
  });
  const time = (name: "from" | "to") => <TimeInput label={t(name)} description={zone} required {...form.field(name)} />;
  const wanted = wantedOf(form.values, zone);
  const fit = (gpus: number) => form.set({ gpus });

  return (
    <FormDialog title={t("book")} size="lg" submitLabel={t(isAdmin ? "bookNow" : "ask")} form={form} onClose={onClose}>
      <Text size="sm" c="dimmed">
        {t("bookBody")}
      </Text>
      <SimpleGrid cols={{ base: 1, xs: 3 }}>
        <NativeSelect
          label={common("team")}
          data={teams.map((value) => ({ value, label: teamName(value) }))}
          {...form.field("team")}
        />
        <NativeSelect
          label={common("series")}
          data={series.map(({ id, displayName }) => ({ value: id, label: displayName ?? id }))}
          {...form.field("series")}
        />
        <QuantityInput label={common("gpus")} inputMode="numeric" required data-autofocus {...form.field("gpus")} />
      </SimpleGrid>
      <SimpleGrid cols={{ base: 1, xs: 2 }}>
        {time("from")}
        {time("to")}
      </SimpleGrid>
      <div role="status">{wanted && <Check wanted={wanted} isRefused={Boolean(form.problem)} onFit={fit} />}</div>
      <TextInput label={t("purpose")} description={t("purposeHelp")} {...form.field("note")} />
      {!isAdmin && <Textarea label={t("reason")} required rows={2} {...form.field("reason")} />}
    </FormDialog>
  );
}

interface CheckProps {
  wanted: BookingInput;
  /** The form is already showing the server's complaint. */
  isRefused: boolean;
  onFit: (gpus: number) => void;
}

function Check({ wanted, isRefused, onFit }: CheckProps) {
  const t = useTexts();
  const format = useFormat();
  const explain = useProblemText();
  const wordClash = useClashWording();
  const { isAdmin } = useSession();
  const typed = JSON.stringify(wanted);
  const [rested] = useDebouncedValue(typed, 300);
  const { data, problem, isStale } = useLiveQuery(CheckBooking, { input: JSON.parse(rested) }, ["CONFIG"]);

  if (typed !== rested || isStale || !(data || problem)) return <Callout tone="neutral">{t("checking")}</Callout>;
  if (problem) return !isRefused && <Callout tone="bad">{explain(problem)}</Callout>;
  const clash = data?.checkBooking;
  if (!clash) {
    const hours = format.hours(wanted.gpus * secondsBetween(wanted.startsAt, wanted.endsAt));
    return !isRefused && <Callout tone="good">{t("fits", { hours })}</Callout>;
  }
  const smaller = clash.mostGpus > 0 && (
    <Button size="xs" variant="default" onClick={() => onFit(clash.mostGpus)}>
      {t("makeIt", { count: clash.mostGpus })}
    </Button>
  );
  return (
    <Callout tone="warn" action={smaller}>
      {wordClash(clash, "asked")} {!isAdmin && clash.code !== "CAPACITY" && t("mayStillAsk")}
    </Callout>
  );
}
