import { Text } from "@mantine/core";
import { request } from "@/api/client";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { TeamDetailFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { FormDialog, useForm } from "@/ui/Form";
import { QuantityInput, toNumber, toQuantity } from "@/ui/Inputs";
import { useTexts } from "./texts";

const CapMember = graphql(`
  mutation CapMember($team: String!, $username: String!, $gpus: Int) {
    capMember(team: $team, username: $username, gpus: $gpus) {
      key
    }
  }
`);

interface CapProps {
  team: string;
  member: TeamDetailFragment["members"][number];
  onClose: () => void;
}

export function CapDialog({ team, member: { username, maxGpus }, onClose }: CapProps) {
  const t = useTexts();
  const common = useCommon();
  const { settings, teamName } = useSession();
  const form = useForm({ memberGpus: toQuantity(maxGpus) }, ({ memberGpus }) =>
    request(CapMember, { team, username, gpus: toNumber(memberGpus) }).then(onClose),
  );
  const title = t("capTitle", { name: username, team: teamName(team) });
  return (
    <FormDialog title={title} form={form} submitLabel={common("save")} onClose={onClose}>
      <QuantityInput
        label={t("capLabel")}
        description={t("capHelp")}
        placeholder={t("noCap")}
        data-autofocus
        {...form.field("memberGpus")}
      />
      <Text size="sm">{t(settings.enforce ? "capEffect" : "capEffectSoft")}</Text>
    </FormDialog>
  );
}
