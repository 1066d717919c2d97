import { Switch } from "@mantine/core";
import { request } from "@/api/client";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { QueuePreview } from "@/previews/QueuePreview";
import { FormDialog, useForm } from "@/ui/Form";
import { NO_END, useQuotaChange } from "./change";
import { draftOf, quotaChanges, type Quota } from "./draft";
import { EndFields } from "./EndFields";
import { QuotaFields } from "./QuotaFields";
import { useLimitTexts } from "./limitTexts";
import type { Raise } from "./raises";

const SetTeamQuota = graphql(`
  mutation SetTeamQuota($team: String!, $quota: QuotaInput, $until: DateTime) {
    setTeamQuota(team: $team, quota: $quota, until: $until) {
      key
    }
  }
`);

const SetUserQuota = graphql(`
  mutation SetUserQuota($username: String!, $quota: QuotaInput, $until: DateTime) {
    setUserQuota(username: $username, quota: $quota, until: $until) {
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
  raises?: readonly Raise[];
  onClose: () => void;
}

/** For admins. */
export function SetQuotaDialog({ team, username, quota: current, raises = [], onClose }: SetQuotaProps) {
  const t = useLimitTexts();
  const common = useCommon();
  const { teamName } = useSession();
  const changeIn = useQuotaChange(current, raises);
  const form = useForm({ ...draftOf(current), ...NO_END, hasQuota: true }, async (values) => {
    const change = values.hasQuota ? changeIn(values) : { quota: null };
    if (team) await request(SetTeamQuota, { team, ...change });
    else if (username) await request(SetUserQuota, { username, ...change });
    else await request(SetDefaultQuota, { quota: change.quota });
    onClose();
  });
  // A raise does to the queue now what the same change for good would.
  const quota = form.values.hasQuota ? quotaChanges(current, form.values) : null;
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
      {form.values.hasQuota && current && name && <EndFields form={form} raises={raises} />}
      {team && <QueuePreview change={{ teamQuota: { team, quota } }} />}
      {username && isComplete && <QueuePreview change={{ userQuota: { username, quota } }} />}
    </FormDialog>
  );
}
