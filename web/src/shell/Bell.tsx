import { ActionIcon, Anchor, Indicator } from "@mantine/core";
import { IconBell } from "@tabler/icons-react";
import { useEffect, useEffectEvent } from "react";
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

/** The unread count, and a toast for each notification that arrives, those sent during a lost connection included. */
export function Bell() {
  const t = useTexts();
  const word = useNoticeWording();
  const toast = useToast();
  const navigate = useNavigate();
  const { data } = useLiveQuery(Unread, {}, ["NOTIFICATIONS"]);
  const count = data?.unreadNotificationCount ?? 0;
  const isReady = data !== undefined;

  const latestId = useEffectEvent(() => data?.myNotifications.nodes[0]?.id ?? "0");
  const announce = useEffectEvent((notice: NoticeFragment) => {
    const { title, body, tone, to } = word(notice);
    toast({
      id: notice.id,
      color: `var(--${tone})`,
      autoClose: 12_000,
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
