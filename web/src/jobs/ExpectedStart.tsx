import { Text } from "@mantine/core";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { ForecastFragment } from "@/gql/graphql";
import { useLanguage } from "@/i18n";
import { useNow } from "@/ui/Time";
import classes from "./jobs.module.css";
import { useDetailTexts } from "./detailTexts";

graphql(`
  fragment Forecast on StartForecast {
    expectedStart
    status
    assumptions
  }
`);

/** A waiting job's place in the queue, its expected start, and what that rests on. */
export function ExpectedStart({ place, forecast }: { place: number | null; forecast: ForecastFragment | null }) {
  const t = useDetailTexts();
  const format = useFormat();
  // Chinese joins clauses with semicolons; its list marks are for nouns.
  const list = useLanguage() === "en" ? new Intl.ListFormat("en") : { format: (parts: string[]) => parts.join("；") };
  const now = useNow(5_000);
  const figure = (label: string, value: string, note: string) => (
    <div>
      <Text size="sm" c="dimmed">
        {label}
      </Text>
      <Text size="xl" fw={620} lh={1.4} className="figures">
        {value}
      </Text>
      <Text size="xs" c="dimmed">
        {note}
      </Text>
    </div>
  );

  function start({ status, expectedStart, assumptions }: ForecastFragment) {
    if (status !== "KNOWN") return figure(t("expectedLabel"), t("unknown"), t(`forecast.${status}`));
    const assumed = t("assuming", { list: list.format(assumptions.map((each) => t(`assume.${each}`))) });
    const label = `${t("expectedLabel")} · ${format.relative(expectedStart!, now)}`;
    return figure(label, format.dateTime(expectedStart!), assumed);
  }

  return (
    <div className={classes.expectedStart}>
      {place != null && figure(t("placeLabel"), format.number(place), t("placeNote"))}
      {forecast && start(forecast)}
    </div>
  );
}
