import { Switch } from "@mantine/core";
import { request } from "@/api/client";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { QuotaInput } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { QueuePreview } from "@/previews/QueuePreview";
import { FormDialog, useForm } from "@/ui/Form";
import { draftOf, quotaChanges, type Quota, type QuotaDraft } from "./draft";
import { QuotaFields } from "./QuotaFields";
import { useLimitTexts } from "./limitTexts";

const SetTeamQuota = graphql(`
  mutation SetTeamQuota($team: String!, $quota: QuotaInput) {
    setTeamQuota(team: $team, quota: $quota) {
      key
    }
  }
`);

const SetUserQuota = graphql(`
  mutation SetUserQuota($username: String!, $quota: QuotaInput) {
    setUserQuota(username: $username, quota: $quota) {
      username
    }
  }
`);

const SetDefaultQuota = graphql(`
  mutation SetDefaultQuota($quota: QuotaInput) {
    updateSettings(input: { defaultQuota: $quota }) {
      enforce
    }
  }
`);

interface SetQuotaProps {
  /** With neither `team` nor `username`, it is the quota that new accounts get. */
  team?: string;
  username?: string;
  quota: Quota;
  onClose: () => void;
}

/** For admins. */
export function SetQuotaDialog({ team, username, quota: current, onClose }: SetQuotaProps) {
  const t = useLimitTexts();
  const common = useCommon();
  const { teamName } = useSession();
  const changesIn = (values: QuotaDraft & { hasQuota: boolean }): QuotaInput | null =>
    values.hasQuota ? quotaChanges(current, values) : null;
  const form = useForm({ ...draftOf(current), hasQuota: true }, async (values) => {
    const quota = changesIn(values);
    if (team) await request(SetTeamQuota, { team, quota });
    else if (username) await request(SetUserQuota, { username, quota });
    else await request(SetDefaultQuota, { quota });
    onClose();
  });
  const quota = changesIn(form.values);
  const name = team ? teamName(team) : username;
  const isComplete = !quota || form.values.maxConcurrentGpus !== "";
  return (
    <FormDialog
      title={name ? t("title", { name }) : t("defaultTitle")}
      size="lg"
      form={form}
      submitLabel={common("save")}
      onClose={onClose}
    >
      {current && (
        <Switch
          label={t("hasQuota")}
          description={t(`without.${team ? "team" : username ? "user" : "default"}`)}
          {...form.toggle("hasQuota")}
        />
      )}
      {form.values.hasQuota && <QuotaFields form={form} isTeam={Boolean(team)} />}
      {team && <QueuePreview change={{ teamQuota: { team, quota } }} />}
      {username && isComplete && <QueuePreview change={{ userQuota: { username, quota } }} />}
    </FormDialog>
  );
}
