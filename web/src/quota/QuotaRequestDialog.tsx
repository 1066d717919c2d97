import { NumberInput, SimpleGrid, Text, Textarea } from "@mantine/core";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { Problem } from "@/api/problem";
import { graphql } from "@/gql";
import type { MyLimitsQuery, QuotaInput, ReasonFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Dialog, Form, useForm } from "@/ui/Form";
import { Loaded } from "@/ui/Loaded";
import { useToast } from "@/ui/toast";
import { useQuotaTexts } from "./texts";

const MyLimits = graphql(`
  query MyLimits {
    me {
      quota {
        maxConcurrentGpus
        maxConcurrentJobs
        dailyGpuHours
        storageGb
        allowedProfiles
        series {
          series
          maxConcurrentGpus
          dailyGpuHours
        }
      }
    }
  }
`);

const RequestMyQuota = graphql(`
  mutation RequestMyQuota($quota: QuotaInput!, $reason: String!) {
    requestQuota(quota: $quota, reason: $reason) {
      id
    }
  }
`);

interface Props {
  /** The gate that led here. Its series or profile joins the request. */
  about?: ReasonFragment;
  onClose: () => void;
}

export function QuotaRequestDialog(props: Props) {
  const t = useQuotaTexts();
  const query = useLiveQuery(MyLimits, {}, []);
  return (
    <Dialog title={t("ask")} onClose={props.onClose}>
      <Loaded query={query}>{({ me }) => <RequestForm quota={me.quota} {...props} />}</Loaded>
    </Dialog>
  );
}

/** An emptied NumberInput gives "", which means no limit. */
type Limit = number | string;
const limitOf = (value: Limit) => (value === "" ? null : Number(value));

function RequestForm({ quota, about, onClose }: Props & MyLimitsQuery["me"]) {
  const t = useQuotaTexts();
  const common = useCommon();
  const toast = useToast();
  const series = quota?.series.find((each) => each.series === about?.series);
  const profile = about?.code === "PROFILE_NOT_ALLOWED" && about.note;
  const present = {
    maxConcurrentGpus: (quota?.maxConcurrentGpus ?? "") as Limit,
    maxConcurrentJobs: (quota?.maxConcurrentJobs ?? "") as Limit,
    dailyGpuHours: (quota?.dailyGpuHours || "") as Limit,
    storageGb: (quota?.storageGb || "") as Limit,
    seriesGpus: (series?.maxConcurrentGpus ?? "") as Limit,
    seriesHours: (series?.dailyGpuHours || "") as Limit,
  };

  const form = useForm({ ...present, reason: "" }, async (values) => {
    const wish: QuotaInput = {};
    for (const name of ["maxConcurrentGpus", "maxConcurrentJobs", "dailyGpuHours", "storageGb"] as const) {
      if (values[name] !== present[name]) wish[name] = limitOf(values[name]);
    }
    if (values.seriesGpus !== present.seriesGpus || values.seriesHours !== present.seriesHours) {
      const limits = { maxConcurrentGpus: limitOf(values.seriesGpus), dailyGpuHours: limitOf(values.seriesHours) };
      wish.series = quota?.series.map((each) => (each === series ? { ...each, ...limits } : each));
    }
    if (profile) wish.allowedProfiles = [...(quota?.allowedProfiles ?? []), profile];
    if (Object.keys(wish).length === 0) throw new Problem(t("unchanged"));
    await request(RequestMyQuota, { quota: wish, reason: values.reason });
    toast({ message: t("sent") });
    onClose();
  });

  const limit = (name: keyof typeof present, label: string, allowDecimal = false) => (
    <NumberInput
      label={label}
      allowNegative={false}
      allowDecimal={allowDecimal}
      {...(name === "maxConcurrentGpus" ? { required: true } : { placeholder: common("noLimit") })}
      {...form.field(name)}
    />
  );
  return (
    <Form form={form} submitLabel={t("send")} onCancel={onClose}>
      <Text size="sm" c="dimmed">
        {t("askBody")} {profile && t("addProfile", { profile })}
      </Text>
      <SimpleGrid cols={2}>
        {limit("maxConcurrentGpus", t("CONCURRENT_GPUS"))}
        {limit("maxConcurrentJobs", t("CONCURRENT_JOBS"))}
        {limit("dailyGpuHours", t("dailyLimit"), true)}
        {limit("storageGb", t("STORAGE"), true)}
        {series && limit("seriesGpus", `${t("CONCURRENT_GPUS")} · ${series.series}`)}
        {series && limit("seriesHours", `${t("dailyLimit")} · ${series.series}`, true)}
      </SimpleGrid>
      <Textarea label={t("reason")} required rows={3} {...form.field("reason")} />
    </Form>
  );
}
