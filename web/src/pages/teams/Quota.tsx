import { Button, Text } from "@mantine/core";
import { useSession } from "@/api/session";
import type { TeamDetailFragment } from "@/gql/graphql";
import { EndRaisesDialog } from "@/quota/EndRaisesDialog";
import { QuotaMeters } from "@/quota/QuotaMeters";
import { useRaiseTexts } from "@/quota/raiseTexts";
import { SetQuotaDialog } from "@/quota/SetQuotaDialog";
import { Panel } from "@/ui/Page";
import { useDialog, type OpenDialog } from "@/ui/useDialog";
import { AskTeamQuotaDialog } from "./LimitDialogs";
import { useTexts } from "./texts";

export function Quota({ team }: { team: TeamDetailFragment }) {
  const t = useTexts();
  const { isAdmin } = useSession();
  const { dialog, open } = useDialog();
  const { key, quota, raises, meters, myRole } = team;
  const Change = isAdmin ? SetQuotaDialog : AskTeamQuotaDialog;
  const actions = (isAdmin || myRole === "OWNER") && (
    <>
      {isAdmin && raises.length > 0 && <EndRaisesButton team={team} open={open} />}
      <Button
        size="xs"
        variant="default"
        onClick={() => open((close) => <Change team={key} quota={quota} raises={raises} onClose={close} />)}
      >
        {t(isAdmin ? "editQuota" : "askQuota")}
      </Button>
    </>
  );
  return (
    <Panel title={t("quota")} actions={actions}>
      {quota ? (
        <QuotaMeters meters={meters} raises={raises} isTeam />
      ) : (
        <Text size="sm" c="dimmed">
          {t("noQuota")}
        </Text>
      )}
      {dialog}
    </Panel>
  );
}

export function EndRaisesButton({ team, open }: { team: TeamDetailFragment; open: OpenDialog }) {
  const t = useRaiseTexts();
  return (
    <Button
      size="xs"
      variant="default"
      onClick={() => open((close) => <EndRaisesDialog holder={team} onClose={close} />)}
    >
      {t("end")}
    </Button>
  );
}
