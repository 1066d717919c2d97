import { Text } from "@mantine/core";
import { request } from "@/api/client";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { Facts } from "@/ui/Figures";
import { ConfirmDialog } from "@/ui/Form";
import { useRaiseWording, type Raise } from "./raises";
import { useRaiseTexts } from "./raiseTexts";

const EndTeamRaises = graphql(`
  mutation EndTeamRaises($team: String!) {
    endTeamRaises(team: $team) {
      key
    }
  }
`);

const EndUserRaises = graphql(`
  mutation EndUserRaises($username: String!) {
    endUserRaises(username: $username) {
      username
    }
  }
`);

type Holder = { raises?: readonly Raise[] | null } & (
  | { username: string }
  | { key: string; monthlyBudget?: string | null; budgetRaise?: { usual: string; until: string } | null }
);

/** For admins. A team's quota and budget fall back together. */
export function EndRaisesDialog({ holder, onClose }: { holder: Holder; onClose: () => void }) {
  const t = useRaiseTexts();
  const { label, course, ofBudget } = useRaiseWording();
  const { teamName, isLending } = useSession();
  const isTeam = "key" in holder;
  const raises = holder.raises ?? [];
  return (
    <ConfirmDialog
      title={t("endTitle", { name: isTeam ? teamName(holder.key) : holder.username })}
      confirmLabel={t("end")}
      onConfirm={() =>
        isTeam ? request(EndTeamRaises, { team: holder.key }) : request(EndUserRaises, { username: holder.username })
      }
      onClose={onClose}
    >
      <Text size="sm">{t("endBody")}</Text>
      <Facts
        facts={[
          ...raises.map((raise): [string, string] => [label(raise), course(raise)]),
          [t("budget"), isTeam && holder.budgetRaise && ofBudget(holder.monthlyBudget, holder.budgetRaise)],
        ]}
      />
      {isTeam && isLending && raises.some(({ limit }) => limit === "max_concurrent_gpus") && (
        <Text size="sm">{t("endBorrowed")}</Text>
      )}
    </ConfirmDialog>
  );
}
