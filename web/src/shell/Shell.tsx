import { ActionIcon, Box, Drawer, Stack } from "@mantine/core";
import { useDidUpdate, useDisclosure } from "@mantine/hooks";
import { IconLock, IconMenu2, IconPlugConnectedX } from "@tabler/icons-react";
import { useRef } from "react";
import { Outlet, useLocation, useNavigationType } from "react-router";
import { useChanges, useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { Callout } from "@/ui/Callout";
import { Empty } from "@/ui/Empty";
import { Pill } from "@/ui/Pill";
import { useMayOpen } from "./access";
import { AccountMenu } from "./AccountMenu";
import { Banners } from "./Banners";
import { Bell } from "./Bell";
import { Navigation } from "./Navigation";
import { PageBoundary } from "./PageBoundary";
import { HEADER_BUTTON, Preferences } from "./Preferences";
import classes from "./shell.module.css";
import { useTexts } from "./texts";

const ToDecideCount = graphql(`
  query ToDecideCount {
    approvals(filter: { toDecide: true }, first: 1) {
      totalCount
    }
  }
`);

export function Shell() {
  const t = useTexts();
  const { isAuditor } = useSession();
  const mayOpen = useMayOpen();
  const { pathname } = useLocation();
  const arrivedBy = useNavigationType();
  const { isLost } = useChanges();
  const toDecide = useLiveQuery(ToDecideCount, {}, ["APPROVALS", "CONFIG"]).data?.approvals.totalCount;
  const [isMenuOpen, menu] = useDisclosure();
  const main = useRef<HTMLElement>(null);

  // What loading a new document would do, for eyes and for the keyboard.
  useDidUpdate(() => {
    if (arrivedBy !== "POP") scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [pathname]);

  return (
    <div className={classes.layout}>
      <a className={classes.skip} href="#content">
        {t("skip")}
      </a>
      <Box className={classes.rail} visibleFrom="md">
        <Navigation toDecide={toDecide} />
      </Box>
      <Drawer.Root opened={isMenuOpen} onClose={menu.close} size={260} padding={0}>
        <Drawer.Overlay />
        <Drawer.Content aria-label={t("navigation")}>
          <Navigation toDecide={toDecide} onNavigate={menu.close} />
        </Drawer.Content>
      </Drawer.Root>
      <div>
        <header className={classes.header}>
          <ActionIcon {...HEADER_BUTTON} hiddenFrom="md" mr={6} aria-label={t("navigation")} onClick={menu.open}>
            <IconMenu2 size={20} />
          </ActionIcon>
          <Box mr="auto" role="status">
            <Pill tone={isLost ? "bad" : "good"} dot>
              {t(isLost ? "reconnecting" : "live")}
            </Pill>
          </Box>
          <Preferences />
          <Bell />
          <AccountMenu />
        </header>
        <main id="content" ref={main} tabIndex={-1} className={classes.main}>
          <Stack gap="xs" mb="md" className={classes.banners}>
            {isLost && (
              <Callout tone="bad" icon={IconPlugConnectedX} title={t("lost")}>
                {t("lostBody")}
              </Callout>
            )}
            <Banners />
          </Stack>
          <PageBoundary key={pathname}>
            {!mayOpen(pathname) ? (
              <Empty icon={IconLock} title={t(isAuditor ? "notForAuditors" : "adminsOnly")}>
                {t(isAuditor ? "notForAuditorsBody" : "adminsOnlyBody")}
              </Empty>
            ) : (
              <Outlet />
            )}
          </PageBoundary>
        </main>
      </div>
    </div>
  );
}
