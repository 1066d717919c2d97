import { ActionIcon, Indicator } from "@mantine/core";
import { IconBell } from "@tabler/icons-react";
import { lazy, Suspense, useCallback, useEffect, useEffectEvent, useRef, useState } from "react";
import { Link } from "react-router";
import { follow } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { graphql } from "@/gql";
import type { NoticeFragment } from "@/gql/graphql";
import { HEADER_BUTTON } from "./Preferences";
import { useTexts } from "./texts";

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

// Most visits get no notice, so the wording is fetched for the first. If that fails, the count still shows it.
const Toasts = lazy(() => import("@/pages/notifications/Toasts").catch(() => ({ default: () => null })));

/** The unread count, and a toast for what arrives, after a lost connection too. */
export function Bell() {
  const t = useTexts();
  const { data } = useLiveQuery(Unread, {}, ["NOTIFICATIONS"]);
  const count = data?.unreadNotificationCount ?? 0;
  const isReady = data !== undefined;

  const latestId = useEffectEvent(() => data?.myNotifications.nodes[0]?.id ?? "0");
  const unshown = useRef<NoticeFragment[]>([]);
  const take = useCallback(() => unshown.current.splice(0), []);
  const [latest, setLatest] = useState<string>();

  useEffect(() => {
    if (!isReady) return;
    let after = latestId();
    return follow(NewNotices, {
      variables: () => ({ after }),
      onData: ({ notifications: notice }) => {
        after = notice.id;
        unshown.current.push(notice);
        setLatest(notice.id);
      },
    });
  }, [isReady]);

  return (
    <Indicator label={count > 99 ? "99+" : count} disabled={count === 0} size={16} offset={6} color="red.9" zIndex={1}>
      <ActionIcon {...HEADER_BUTTON} component={Link} to="/notifications" aria-label={t("bell", { count })}>
        <IconBell size={19} stroke={1.7} />
      </ActionIcon>
      <Suspense>{latest && <Toasts latest={latest} take={take} />}</Suspense>
    </Indicator>
  );
}
