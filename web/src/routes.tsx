import { lazy, Suspense, type ComponentType } from "react";
import { Route, Routes } from "react-router";
import { SignedIn } from "./api/session";
import { Shell } from "./shell/Shell";

const SignIn = lazy(() => import("./pages/sign-in/SignInPage"));

/** Each page is a file of its own, fetched on the first visit. `shell/access.ts` says whom each is for. */
const PAGES: Record<string, ComponentType> = {
  "/": lazy(() => import("./pages/overview/OverviewPage")),
  "/queue": lazy(() => import("./pages/queue/QueuePage")),
  "/jobs/:id": lazy(() => import("./pages/job/JobPage")),
  "/calendar": lazy(() => import("./pages/calendar/CalendarPage")),
  "/submit": lazy(() => import("./pages/submit/SubmitPage")),
  "/account": lazy(() => import("./pages/account/AccountPage")),
  "/explorer": lazy(() => import("./pages/explorer/ExplorerPage")),
  "/notifications": lazy(() => import("./pages/notifications/NotificationsPage")),

  "/teams": lazy(() => import("./pages/teams/TeamsPage")),
  "/teams/:key": lazy(() => import("./pages/teams/TeamPage")),
  "/usage": lazy(() => import("./pages/statements/UsagePage")),
  "/billing": lazy(() => import("./pages/statements/BillingPage")),
  "/approvals": lazy(() => import("./pages/approvals/ApprovalsPage")),
  "/admin/users": lazy(() => import("./pages/admin/users/UsersPage")),
  "/admin/teams": lazy(() => import("./pages/admin/teams/OrganisationPage")),
  "/admin/hardware": lazy(() => import("./pages/admin/hardware/HardwarePage")),
  "/admin/prices": lazy(() => import("./pages/admin/prices/PricesPage")),
  "/admin/settings": lazy(() => import("./pages/admin/settings/SettingsPage")),
  "/admin/settings/soft-mode": lazy(() => import("./pages/admin/settings/SoftModePage")),
  "/admin/what-if": lazy(() => import("./pages/admin/what-if/WhatIfPage")),
  "/admin/what-if/:id": lazy(() => import("./pages/admin/what-if/ReplayPage")),
  "/admin/files": lazy(() => import("./pages/admin/files/FilesPage")),
  "/admin/watchdog": lazy(() => import("./pages/admin/monitoring/WatchdogPage")),
  "/admin/tasks": lazy(() => import("./pages/admin/monitoring/TasksPage")),
  "/admin/audit": lazy(() => import("./pages/admin/audit/AuditPage")),

  "*": lazy(() => import("./pages/not-found/NotFoundPage")),
};

export function AppRoutes() {
  return (
    <Routes>
      <Route
        path="/sign-in"
        element={
          <Suspense>
            <SignIn />
          </Suspense>
        }
      />
      <Route
        element={
          <SignedIn>
            <Shell />
          </SignedIn>
        }
      >
        {Object.entries(PAGES).map(([path, Page]) => (
          <Route key={path} path={path} element={<Page />} />
        ))}
      </Route>
    </Routes>
  );
}
