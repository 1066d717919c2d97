import { lazy, Suspense, type ComponentType } from "react";
import { Route, Routes } from "react-router";
import { SignedIn } from "./api/session";
import { Shell } from "./shell/Shell";

const SignIn = lazy(() => import("./pages/sign-in/SignInPage"));

/** Each page is a file of its own, fetched on the first visit. The shell keeps all of /admin for admins. */
const PAGES: Record<string, ComponentType> = {
  "/": lazy(() => import("./pages/overview/OverviewPage")),
  "/queue": lazy(() => import("./pages/queue/QueuePage")),
  "/jobs/:id": lazy(() => import("./pages/job/JobPage")),
  "/submit": lazy(() => import("./pages/submit/SubmitPage")),
  "/account": lazy(() => import("./pages/account/AccountPage")),
  "/explorer": lazy(() => import("./pages/explorer/ExplorerPage")),
  "/notifications": lazy(() => import("./pages/notifications/NotificationsPage")),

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
