import { Text, Textarea } from "@mantine/core";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { Problem } from "@/api/problem";
import { graphql } from "@/gql";
import type { ReasonFragment } from "@/gql/graphql";
import { Dialog, Form, useForm } from "@/ui/Form";
import { Loaded } from "@/ui/Loaded";
import { useToast } from "@/ui/toast";
import { draftOf, quotaChanges, type Quota } from "./draft";
import { QuotaFields } from "./QuotaFields";
import { useQuotaTexts } from "./texts";

const MyLimits = graphql(`
  query MyLimits {
    me {
      quota {
        ...QuotaLimits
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
  /** The gate that led here. A profile that it does not allow joins the request. */
  about?: ReasonFragment;
  onClose: () => void;
}

export function QuotaRequestDialog(props: Props) {
  const t = useQuotaTexts();
  const query = useLiveQuery(MyLimits, {}, []);
  return (
    <Dialog title={t("ask")} size="lg" onClose={props.onClose}>
      <Loaded query={query}>{({ me }) => <RequestForm quota={me.quota} {...props} />}</Loaded>
    </Dialog>
  );
}

function RequestForm({ quota, about, onClose }: Props & { quota: Quota }) {
  const t = useQuotaTexts();
  const toast = useToast();
  const present = draftOf(quota);
  const wanted = about?.code === "PROFILE_NOT_ALLOWED" && about.note ? [about.note] : [];
  const allowedProfiles = [...present.allowedProfiles, ...wanted];

  const form = useForm({ ...present, allowedProfiles, reason: "" }, async ({ reason, ...draft }) => {
    const changes = quotaChanges(quota, draft);
    if (Object.keys(changes).length === 0) throw new Problem(t("unchanged"));
    await request(RequestMyQuota, { quota: changes, reason });
    toast({ message: t("sent") });
    onClose();
  });

  return (
    <Form form={form} submitLabel={t("send")} onCancel={onClose}>
      <Text size="sm" c="dimmed">
        {t("askBody")}
      </Text>
      <QuotaFields form={form} isTeam={false} />
      <Textarea label={t("reason")} required rows={3} {...form.field("reason")} />
    </Form>
  );
}
