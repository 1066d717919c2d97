import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { instantOf } from "@/format/zone";
import { useLanguage } from "@/i18n";
import { fieldName } from "@/sentences/fields";
import { calendarPath } from "../calendar/span";
import { useTexts } from "./texts";

type GrantNews = Record<"grant" | "lastDay" | "spent" | "budget", string> & { team: string | null; enforced: boolean };
type RaiseNews = { team?: string; limits: { limit: string; series: string | null; usual: string }[] };
type BookingNews = Record<"team" | "from" | "to", string> & {
  done: "made" | "changed" | "cancelled";
  by: string | null;
};

/** The words of the notices about grants, raises and bookings. */
export function useDatedWording() {
  const t = useTexts();
  const format = useFormat();
  const language = useLanguage();
  const { teamName, settings } = useSession();
  const gap = language === "en" ? " " : "";

  return {
    grant(json: unknown, kind: "GRANT_WARNING" | "GRANT_SPENT") {
      const data = json as GrantNews;
      const isSpent = kind === "GRANT_SPENT";
      const use = t("grantUse", {
        spent: format.money(data.spent),
        budget: format.money(data.budget),
        lastDay: format.date(instantOf(`${data.lastDay}T12:00`, settings.timezone)),
      });
      return {
        title: t(kind, data),
        body: isSpent && data.enforced ? use + gap + t("grantHolds") : use,
        tone: isSpent ? "bad" : "warn",
        // Only admins hear of the grant of a project that has no team.
        to: data.team ? `/teams/${data.team}` : "/admin/teams",
      } as const;
    },

    raise(json: unknown) {
      const { team, limits } = json as RaiseNews;
      const falls = limits.map((each) =>
        t(each.series ? "backToOnSeries" : "backTo", { ...each, limit: fieldName(each.limit, language) }),
      );
      const title = team ? t("raiseEnded.team", { teamName: teamName(team) }) : t("raiseEnded.user");
      return { title, body: falls.join(gap), tone: "neutral", to: team ? `/teams/${team}` : "/" } as const;
    },

    booking(json: unknown) {
      const data = json as BookingNews;
      const isCancelled = data.done === "cancelled";
      return {
        title: t(`booking.${data.done}`, { by: data.by ?? t("system"), teamName: teamName(data.team) }),
        body: t("booked", { ...data, from: format.dateTime(data.from), to: format.dateTime(data.to) }),
        tone: isCancelled ? "warn" : "info",
        to: calendarPath(data.from, settings.timezone) + (isCancelled ? "&show=all" : ""),
      } as const;
    },
  };
}
