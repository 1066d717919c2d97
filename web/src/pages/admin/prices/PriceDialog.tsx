import { Stack, Text } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { parsePrice } from "@/format/money";
import { instantOf, isInRange } from "@/format/zone";
import { graphql } from "@/gql";
import type { PreviewPriceQuery } from "@/gql/graphql";
import { BillChanges } from "@/previews/BillChanges";
import { PreviewBox } from "@/previews/PreviewBox";
import { Dim } from "@/ui/Cells";
import { FormDialog, useForm } from "@/ui/Form";
import { MoneyInput, TimeInput, useMoneyReader } from "@/ui/Inputs";
import { useProblemText } from "@/ui/Loaded";
import { useTexts } from "./texts";

const PreviewPrice = graphql(`
  query PreviewPrice($series: String!, $pricePerHour: Micros!, $effectiveFrom: DateTime) {
    previewRate(series: $series, pricePerHour: $pricePerHour, effectiveFrom: $effectiveFrom) {
      previousPricePerHour
      runningGpus
      rate {
        series
        pricePerHour
        effectiveFrom
      }
      months {
        ...BillChange
      }
    }
  }
`);

const AddPrice = graphql(`
  mutation AddPrice($series: String!, $pricePerHour: Micros!, $effectiveFrom: DateTime) {
    addRate(series: $series, pricePerHour: $pricePerHour, effectiveFrom: $effectiveFrom) {
      series
    }
  }
`);

export function PriceDialog({ series, isFirst, onClose }: { series: string; isFirst: boolean; onClose: () => void }) {
  const t = useTexts();
  const explain = useProblemText();
  const readMoney = useMoneyReader();
  const { timezone } = useSession().settings;
  const instant = (wall: string) => (isInRange(wall.slice(0, 10)) ? instantOf(wall, timezone) : null);
  const form = useForm({ price: "", effectiveFrom: "" }, ({ price, effectiveFrom }) =>
    request(AddPrice, {
      series,
      pricePerHour: readMoney(price, "price", parsePrice),
      effectiveFrom: instant(effectiveFrom),
    }).then(onClose),
  );
  const [rested] = useDebouncedValue(form.values, 250);
  const micros = parsePrice(rested.price);
  const preview = useLiveQuery(
    PreviewPrice,
    { series, pricePerHour: micros!, effectiveFrom: instant(rested.effectiveFrom) },
    ["CONFIG"],
    { skip: !micros },
  );
  return (
    <FormDialog title={`${t("add")}: ${series}`} form={form} submitLabel={t("addForGood")} onClose={onClose}>
      <MoneyInput label={t("price")} required data-autofocus {...form.field("price")} />
      {!isFirst && (
        <TimeInput
          label={t("fromLabel", { zone: timezone })}
          description={t("fromHelp")}
          {...form.field("effectiveFrom")}
        />
      )}
      <PreviewBox title={t("preview")} isBusy={preview.isStale || rested !== form.values}>
        {preview.data ? (
          <Effect {...preview.data.previewRate} />
        ) : (
          <Dim>{preview.problem ? explain(preview.problem) : t("typeFirst")}</Dim>
        )}
      </PreviewBox>
    </FormDialog>
  );
}

function Effect({ rate, previousPricePerHour, runningGpus, months }: PreviewPriceQuery["previewRate"]) {
  const t = useTexts();
  const format = useFormat();
  const values = { series: rate.series, price: format.price(rate.pricePerHour) };
  return (
    <Stack gap={6}>
      <Text inherit>
        {previousPricePerHour && rate.effectiveFrom
          ? t("later", {
              ...values,
              previous: format.price(previousPricePerHour),
              time: format.dateTime(rate.effectiveFrom),
            })
          : t("first", values)}
      </Text>
      {months.length > 0 ? <BillChanges months={months} /> : <Dim>{t("noBillChanges")}</Dim>}
      {runningGpus > 0 && (
        <Dim>
          {t("running", { count: runningGpus, amount: format.money(BigInt(rate.pricePerHour) * BigInt(runningGpus)) })}
        </Dim>
      )}
    </Stack>
  );
}
