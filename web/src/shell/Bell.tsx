import { ActionIcon, Anchor, Indicator } from "@mantine/core";
import { useMediaQuery } from "@mantine/hooks";
import { notifications } from "@mantine/notifications";
import { IconBell } from "@tabler/icons-react";
import { useEffect, useEffectEvent, useRef } from "react";
import { Link, useNavigate } from "react-router";
import { follow } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { graphql } from "@/gql";
import type { NoticeFragment } from "@/gql/graphql";
import { useTexts } from "@/pages/notifications/texts";
import { useNoticeWording } from "@/pages/notifications/wording";
import { useToast } from "@/ui/toast";
import { HEADER_BUTTON } from "./Preferences";

const Unread = graphql(`
  query Unread {
    unreadNotificationCount
    myNotifications(first: 1) {
      nodes {
        id
      }
    }
  }
`);

const NewNotices = graphql(`
  subscription NewNotices($after: ID) {
    notifications(after: $after) {
      ...Notice
    }
  }
`);

const SHOWN_MS = 12_000;

/** The unread count, and a toast for what arrives, after a lost connection too. Many in a row become one toast. */
export function Bell() {
  const t = useTexts();
  const word = useNoticeWording();
  const toast = useToast();
  const navigate = useNavigate();
  const { data } = useLiveQuery(Unread, {}, ["NOTIFICATIONS"]);
  const count = data?.unreadNotificationCount ?? 0;
  const isReady = data !== undefined;

  const latestId = useEffectEvent(() => data?.myNotifications.nodes[0]?.id ?? "0");
  const burst = useRef({ ids: [] as string[], lastAt: 0 });
  const mostToasts = useMediaQuery("(width < 48em)") ? 1 : 2;
  const announce = useEffectEvent((notice: NoticeFragment) => {
    const ids = [...(Date.now() - burst.current.lastAt < SHOWN_MS ? burst.current.ids : []), notice.id];
    burst.current = { ids, lastAt: Date.now() };
    const isFlood = ids.length > mostToasts;
    const all = { title: t("many", { count: ids.length }), body: "", tone: "info", to: "/notifications?show=unread" };
    const { title, body, tone, to } = isFlood ? all : word(notice);
    if (isFlood) ids.slice(-mostToasts - 1, -1).forEach((id) => notifications.hide(id));
    toast({
      id: notice.id,
      color: `var(--${tone})`,
      autoClose: SHOWN_MS,
      title: (
        <Anchor component="button" inherit c="inherit" ta="left" onClick={() => navigate(to)}>
          {title}
        </Anchor>
      ),
      message: body,
    });
  });

  useEffect(() => {
    if (!isReady) return;
    let after = latestId();
    return follow(NewNotices, {
      variables: () => ({ after }),
      onData: ({ notifications: notice }) => {
        after = notice.id;
        announce(notice);
      },
    });
  }, [isReady]);

  return (
    <Indicator label={count > 99 ? "99+" : count} disabled={count === 0} size={16} offset={6} color="red.9" zIndex={1}>
      <ActionIcon {...HEADER_BUTTON} component={Link} to="/notifications" aria-label={t("bell", { count })}>
        <IconBell size={19} stroke={1.7} />
      </ActionIcon>
    </Indicator>
  );
}
