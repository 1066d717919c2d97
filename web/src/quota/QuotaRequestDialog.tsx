import { Text, Textarea } from "@mantine/core";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { Problem } from "@/api/problem";
import { graphql } from "@/gql";
import type { ReasonFragment } from "@/gql/graphql";
import { Dialog, Form, useForm } from "@/ui/Form";
import { Loaded } from "@/ui/Loaded";
import { useToast } from "@/ui/toast";
import { NO_END, useQuotaChange } from "./change";
import { draftOf, type Quota } from "./draft";
import { EndFields } from "./EndFields";
import { QuotaFields } from "./QuotaFields";
import type { Raise } from "./raises";
import { useQuotaTexts } from "./texts";

const MyLimits = graphql(`
  query MyLimits {
    me {
      raises {
        ...RaisedLimit
      }
      quota {
        ...QuotaLimits
      }
    }
  }
`);

const RequestMyQuota = graphql(`
  mutation RequestMyQuota($quota: QuotaInput!, $reason: String!, $until: DateTime) {
    requestQuota(quota: $quota, reason: $reason, until: $until) {
      id
    }
  }
`);

interface Props {
  /** The gate that led here. A profile that it does not allow joins the request. */
  about?: ReasonFragment;
  onClose: () => void;
}

export function QuotaRequestDialog(props: Props) {
  const t = useQuotaTexts();
  const query = useLiveQuery(MyLimits, {}, []);
  return (
    <Dialog title={t("ask")} size="lg" onClose={props.onClose}>
      <Loaded query={query}>{({ me }) => <RequestForm quota={me.quota} raises={me.raises ?? []} {...props} />}</Loaded>
    </Dialog>
  );
}

function RequestForm({ quota, raises, about, onClose }: Props & { quota: Quota; raises: Raise[] }) {
  const t = useQuotaTexts();
  const toast = useToast();
  const changeIn = useQuotaChange(quota, raises);
  const present = draftOf(quota);
  const wanted = about?.code === "PROFILE_NOT_ALLOWED" && about.note ? [about.note] : [];
  const allowedProfiles = [...present.allowedProfiles, ...wanted];

  const form = useForm({ ...present, ...NO_END, allowedProfiles, reason: "" }, async ({ reason, ...draft }) => {
    const change = changeIn(draft);
    if (Object.keys(change.quota).length === 0) throw new Problem(t("unchanged"));
    await request(RequestMyQuota, { ...change, reason });
    toast({ message: t("sent") });
    onClose();
  });

  return (
    <Form form={form} submitLabel={t("send")} onCancel={onClose}>
      <Text size="sm" c="dimmed">
        {t("askBody")}
      </Text>
      <QuotaFields form={form} isTeam={false} />
      {quota && <EndFields form={form} raises={raises} />}
      <Textarea label={t("reason")} required rows={3} {...form.field("reason")} />
    </Form>
  );
}
