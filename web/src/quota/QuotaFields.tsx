import { MultiSelect, SimpleGrid, Stack, Text } from "@mantine/core";
import { useState } from "react";
import { useLiveQuery } from "@/api/live";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import type { FormState } from "@/ui/Form";
import { QuantityInput, toNumber, type Quantity } from "@/ui/Inputs";
import type { QuotaDraft } from "./draft";
import { useLimitTexts } from "./limitTexts";

const QuotaChoices = graphql(`
  query QuotaChoices {
    profiles {
      id
      named
    }
  }
`);

type QuotaForm = Pick<FormState<QuotaDraft>, "values" | "set" | "field" | "errorOf">;

/** Every limit of a person's quota, or of a team's. */
export function QuotaFields({ form, isTeam }: { form: QuotaForm; isTeam: boolean }) {
  const t = useLimitTexts();
  const common = useCommon();
  const profiles = useLiveQuery(QuotaChoices, {}, ["CONFIG"]).data?.profiles ?? [];
  const [hadSeriesLimits] = useState(Object.keys(form.values.series).length > 0);
  const unlimited = { placeholder: common("noLimit") };
  const limit = (name: Exclude<keyof QuotaDraft, "series" | "allowedProfiles">) => ({
    ...unlimited,
    label: t(name),
    ...form.field(name),
  });
  const amount = (value: Quantity) => ({ allowDecimal: true, description: toNumber(value) === 0 && t("zeroIsNone") });

  function seriesLimit(series: string, name: "maxConcurrentGpus" | "dailyGpuHours") {
    const its = form.values.series[series] ?? { maxConcurrentGpus: "", dailyGpuHours: "" };
    const onChange = (value: Quantity) =>
      form.set({ series: { ...form.values.series, [series]: { ...its, [name]: value } } });
    const label = t("ofSeries", { series, limit: t(name) });
    return (
      <QuantityInput
        {...unlimited}
        label={label}
        value={its[name]}
        {...(name === "dailyGpuHours" && amount(its[name]))}
        onChange={onChange}
      />
    );
  }

  return (
    <Stack gap="sm">
      <SimpleGrid cols={{ base: 1, xs: 2 }} verticalSpacing="sm">
        {isTeam ? (
          <>
            <QuantityInput {...limit("maxConcurrentGpus")} description={t("guaranteeHelp")} data-autofocus />
            <QuantityInput {...limit("borrowLimit")} description={t("borrowHelp")} />
          </>
        ) : (
          <>
            <QuantityInput {...limit("maxConcurrentGpus")} placeholder="" required data-autofocus />
            <QuantityInput {...limit("storageGb")} {...amount(form.values.storageGb)} />
          </>
        )}
        <QuantityInput {...limit("maxConcurrentJobs")} />
        <QuantityInput {...limit("dailyGpuHours")} {...amount(form.values.dailyGpuHours)} />
        {!isTeam && (
          <>
            <QuantityInput {...limit("priority")} placeholder="0" description={t("priorityHelp")} />
            <MultiSelect
              label={t("allowedProfiles")}
              placeholder={form.values.allowedProfiles.length ? undefined : t("all")}
              data={profiles.map(({ id }) => id)}
              {...form.field("allowedProfiles")}
            />
          </>
        )}
      </SimpleGrid>
      {profiles.length > 0 && (
        <details open={hadSeriesLimits}>
          <Text component="summary" size="sm" fw={500} w="fit-content" style={{ cursor: "pointer" }}>
            {t("perSeries")}
          </Text>
          {profiles
            .filter(({ named }) => !named)
            .map(({ id }) => (
              <SimpleGrid key={id} cols={2} mt="xs" style={{ alignItems: "end" }}>
                {seriesLimit(id, "maxConcurrentGpus")}
                {seriesLimit(id, "dailyGpuHours")}
              </SimpleGrid>
            ))}
        </details>
      )}
    </Stack>
  );
}
