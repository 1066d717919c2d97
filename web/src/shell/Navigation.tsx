import {
  IconAdjustmentsHorizontal,
  IconCalendarEvent,
  IconChartHistogram,
  IconChecks,
  IconChevronRight,
  IconClockCog,
  IconFileImport,
  IconFlask,
  IconHistory,
  IconLayoutBoard,
  IconListNumbers,
  IconRadar2,
  IconReceipt,
  IconSend,
  IconServer2,
  IconSitemap,
  IconTag,
  IconUser,
  IconUsersGroup,
  type Icon,
} from "@tabler/icons-react";
import { Link, NavLink, useLocation } from "react-router";
import { useSession } from "@/api/session";
import { useMayOpen } from "./access";
import logo from "./logo.svg";
import classes from "./shell.module.css";
import { useTexts } from "./texts";

/** An admin's pages for now and then. The overview links to them when they have something to show. */
const OCCASIONAL = [
  ["/admin/what-if", "whatIf", IconFlask],
  ["/admin/files", "files", IconFileImport],
  ["/admin/watchdog", "watchdog", IconRadar2],
  ["/admin/tasks", "tasks", IconClockCog],
  ["/admin/audit", "audit", IconHistory],
] as const;

export function Brand() {
  return (
    <Link to="/" className={classes.brand}>
      <img src={logo} alt="" width={24} height={24} />
      Allotment
    </Link>
  );
}

export function Navigation({ toDecide, onNavigate }: { toDecide?: number; onNavigate?: () => void }) {
  const t = useTexts();
  const { isAdmin, isAuditor, settings } = useSession();
  const mayOpen = useMayOpen();
  const { pathname } = useLocation();
  const link = (to: string, label: Parameters<typeof t>[0], Picture: Icon, count = 0) =>
    mayOpen(to) && (
      <NavLink key={to} to={to} className={() => classes.link} onClick={onNavigate}>
        <Picture size={17} stroke={1.7} aria-hidden />
        {t(label)}
        {count > 0 && <span className={classes.count}>{count}</span>}
      </NavLink>
    );
  const occasional = OCCASIONAL.map(([to, label, Picture]) => link(to, label, Picture));
  return (
    <nav className={classes.navigation} aria-label={t("navigation")}>
      <Brand />
      {link("/", "overview", IconLayoutBoard)}
      {link("/queue", "queue", IconListNumbers)}
      {link("/calendar", "calendar", IconCalendarEvent)}
      {link("/submit", "submit", IconSend)}
      <div className={classes.group}>{t("group.teams")}</div>
      {link("/teams", "teams", IconUsersGroup)}
      {link("/usage", "usage", IconChartHistogram)}
      {link("/billing", "billing", IconReceipt)}
      {link("/approvals", "approvals", IconChecks, toDecide)}
      {(isAdmin || isAuditor) && (
        <>
          <div className={classes.group}>{t(isAdmin ? "group.admin" : "group.audit")}</div>
          {link("/admin/users", "users", IconUser)}
          {link("/admin/teams", "teamsAndProjects", IconSitemap)}
          {link("/admin/hardware", "hardware", IconServer2)}
          {link("/admin/prices", "prices", IconTag)}
          {link("/admin/settings", "settings", IconAdjustmentsHorizontal)}
          {isAdmin ? (
            <details className={classes.more} open={OCCASIONAL.some(([to]) => pathname.startsWith(to))}>
              <summary className={classes.link}>
                <IconChevronRight size={17} stroke={1.7} aria-hidden />
                {t("more")}
              </summary>
              {occasional}
            </details>
          ) : (
            occasional
          )}
        </>
      )}
      <div className={classes.zone}>{t("zone", { zone: settings.timezone })}</div>
    </nav>
  );
}
