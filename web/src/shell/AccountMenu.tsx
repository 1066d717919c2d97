import { Group, Menu, Text, UnstyledButton } from "@mantine/core";
import { IconBraces, IconLogout, IconUserCircle } from "@tabler/icons-react";
import { Link } from "react-router";
import { callAuth } from "@/api/auth";
import { useSession } from "@/api/session";
import { useCommon } from "@/i18n/common";
import { forgetDrafts } from "@/ui/drafts";
import { useAction } from "@/ui/toast";
import classes from "./shell.module.css";
import { useTexts } from "./texts";

export function AccountMenu() {
  const t = useTexts();
  const common = useCommon();
  const { me } = useSession();
  const { act } = useAction();

  async function signOut() {
    await callAuth("sign-out", {});
    forgetDrafts();
    // A new document, so that nothing of this person stays in memory.
    location.assign("/sign-in");
  }

  return (
    <Menu position="bottom-end" shadow="md" width={220} withInitialFocusPlaceholder={false}>
      <Menu.Target>
        <UnstyledButton ml={6} aria-label={`${t("account")}: ${me.username}`}>
          <Group gap={8} wrap="nowrap">
            <span className={classes.avatar} data-initial={[...me.username][0]?.toUpperCase()} />
            <Text size="sm" fw={540} maw={160} truncate visibleFrom="sm">
              {me.username}
            </Text>
          </Group>
        </UnstyledButton>
      </Menu.Target>
      <Menu.Dropdown>
        <Menu.Label>
          {me.username} · {common(`role.${me.role}`)}
        </Menu.Label>
        <Menu.Item component={Link} to="/account" leftSection={<IconUserCircle size={16} aria-hidden />}>
          {t("account")}
        </Menu.Item>
        <Menu.Item component={Link} to="/explorer" leftSection={<IconBraces size={16} aria-hidden />}>
          {t("explorer")}
        </Menu.Item>
        <Menu.Divider />
        <Menu.Item leftSection={<IconLogout size={16} aria-hidden />} onClick={() => act(signOut)}>
          {t("signOut")}
        </Menu.Item>
      </Menu.Dropdown>
    </Menu>
  );
}
