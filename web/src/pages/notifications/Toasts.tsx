import { Anchor } from "@mantine/core";
import { useMediaQuery } from "@mantine/hooks";
import { notifications } from "@mantine/notifications";
import { useEffect, useEffectEvent, useRef } from "react";
import { useNavigate } from "react-router";
import type { NoticeFragment } from "@/gql/graphql";
import { useToast } from "@/ui/toast";
import { useTexts } from "./texts";
import { useNoticeWording } from "./wording";

const SHOWN_MS = 12_000;

/** A toast for each notice that `take` hands over, whenever `latest` changes. Many in a row become one toast. */
export default function Toasts({ latest, take }: { latest: string; take: () => NoticeFragment[] }) {
  const t = useTexts();
  const word = useNoticeWording();
  const toast = useToast();
  const navigate = useNavigate();
  const burst = useRef({ ids: [] as string[], lastAt: 0 });
  const mostToasts = useMediaQuery("(width < 48em)", false, { getInitialValueInEffect: false }) ? 1 : 2;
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
    for (const notice of take()) announce(notice);
  }, [latest, take]);
  return null;
}
