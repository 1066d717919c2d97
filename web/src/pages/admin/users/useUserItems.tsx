import { Text } from "@mantine/core";
import { request } from "@/api/client";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { ListedUserFragment as User } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Tokens } from "@/pages/account/Tokens";
import { EndRaisesDialog } from "@/quota/EndRaisesDialog";
import { useRaiseTexts } from "@/quota/raiseTexts";
import { SetQuotaDialog } from "@/quota/SetQuotaDialog";
import { Copyable } from "@/ui/Copyable";
import { ConfirmDialog, Dialog } from "@/ui/Form";
import { useAction, useToast } from "@/ui/toast";
import { type OpenDialog } from "@/ui/useDialog";
import { DisableDialog } from "./DisableDialog";
import { useTexts } from "./texts";
import { UpdateUser, UserDialog } from "./UserDialog";

const SendTestMail = graphql(`
  mutation SendTestMail($username: String!) {
    sendTestMail(username: $username)
  }
`);

const MakeSignInLink = graphql(`
  mutation MakeSignInLink($username: String!) {
    createSignInLink(username: $username)
  }
`);

const UnlinkIdentity = graphql(`
  mutation UnlinkIdentity($username: String!) {
    unlinkIdentity(username: $username)
  }
`);

/** The menu of a user's row. */
export function useUserItems(open: OpenDialog) {
  const t = useTexts();
  const common = useCommon();
  const raiseTexts = useRaiseTexts();
  const toast = useToast();
  const { act } = useAction();
  const { me } = useSession();

  return (user: User) => {
    const { username } = user;
    const named = { name: username };
    const enable = () => request(UpdateUser, { username, input: { enabled: true } });
    const disable = () =>
      open((close) => <DisableDialog username={username} isDisabled={!user.enabled} onClose={close} />);
    const confirmUnlink = () =>
      open((close) => (
        <ConfirmDialog
          danger
          title={t("unlinkTitle", named)}
          confirmLabel={t("unlink")}
          onConfirm={unlink}
          onClose={close}
        >
          <Text size="sm">{t("unlinkBody")}</Text>
        </ConfirmDialog>
      ));
    async function makeLink() {
      const { createSignInLink } = await request(MakeSignInLink, { username });
      open((close) => (
        <Dialog title={t("linkTitle", named)} size="lg" onClose={close}>
          <Text size="sm" mb="sm">
            {t("linkBody", named)}
          </Text>
          <Copyable text={createSignInLink} />
        </Dialog>
      ));
    }
    async function unlink() {
      const { unlinkIdentity } = await request(UnlinkIdentity, { username });
      toast({ message: t(unlinkIdentity ? "unlinked" : "wasNotLinked", named) });
    }
    return [
      { label: common("edit"), onClick: () => open((close) => <UserDialog user={user} onClose={close} />) },
      user.role === "OPERATOR" && {
        label: t("editQuota"),
        onClick: () =>
          open((close) => (
            <SetQuotaDialog username={username} quota={user.quota} raises={user.raises ?? []} onClose={close} />
          )),
      },
      Boolean(user.raises?.length) && {
        label: raiseTexts("end"),
        onClick: () => open((close) => <EndRaisesDialog holder={user} onClose={close} />),
      },
      user.enabled && { label: t("link"), onClick: () => act(makeLink) },
      user.enabled && {
        label: t("tokens"),
        onClick: () =>
          open((close) => (
            <Dialog title={t("tokensTitle", named)} size="xl" onClose={close}>
              <Tokens username={username} />
            </Dialog>
          )),
      },
      user.enabled &&
        user.mailAddress != null && {
          label: t("testMail"),
          onClick: () => act(() => request(SendTestMail, { username }).then(() => t("mailTested"))),
        },
      !user.imported && { label: t("unlink"), onClick: confirmUnlink },
      user.enabled
        ? username !== me.username && { label: t("disable"), danger: true, onClick: disable }
        : { label: t("enable"), onClick: () => act(enable) },
      !user.enabled && !user.imported && { label: t("cancelJobs"), danger: true, onClick: disable },
    ];
  };
}
