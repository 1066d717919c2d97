import { Center } from "@mantine/core";
import { createContext, use, useEffect, useMemo, useState, type ReactNode } from "react";
import { Navigate, useLocation } from "react-router";
import { assignColours } from "@/format/colours";
import { graphql } from "@/gql";
import type { SessionQuery } from "@/gql/graphql";
import { LoadProblem } from "@/ui/Loaded";
import { callAuth, type AuthOptions } from "./auth";
import { useLiveQuery } from "./live";
import { noteSessionRevision } from "./seen";

const Session = graphql(`
  query Session {
    sessionRevision: revision
    me {
      username
      displayName
      role
    }
    settings {
      timezone
      currency
      enforce
      preemption
      queuePolicy
    }
    teams(includeArchived: true) {
      key
      displayName
      archived
    }
  }
`);

function describe({ me, settings, teams }: SessionQuery) {
  const names = new Map(teams.map((team) => [team.key, team.displayName]));
  return {
    me,
    isAdmin: me.role === "ADMIN",
    /** Sees all the money, and is offered nothing that changes anything. */
    isAuditor: me.role === "AUDITOR",
    settings,
    /** Borrowing does nothing unless limits are enforced. */
    isLending: settings.enforce && settings.preemption,
    teams,
    teamName: (key: string) => names.get(key) ?? key,
    teamColour: assignColours([...names.keys()]),
  };
}

const SessionContext = createContext<ReturnType<typeof describe> | null>(null);

/** Who is signed in, the settings that every page needs, and the teams' names and colours. All of it is live. */
export function useSession() {
  return use(SessionContext)!;
}

export function SignedIn({ children }: { children: ReactNode }) {
  const { pathname, search } = useLocation();
  const [hasCookie, setHasCookie] = useState<boolean>();
  const { data, problem, refresh } = useLiveQuery(Session, {}, ["CONFIG"], { skip: !hasCookie });
  const session = useMemo(() => data && describe(data), [data]);

  useEffect(() => data && noteSessionRevision(data.sessionRevision), [data]);

  // Asked first, so that a visitor's first request is not a 401. If it fails, the query says why.
  useEffect(() => {
    callAuth<AuthOptions>("options").then(
      ({ signedIn }) => setHasCookie(signedIn),
      () => setHasCookie(true),
    );
  }, []);

  if (hasCookie === false || problem?.details.code === "UNAUTHENTICATED") {
    const next = pathname === "/" ? "" : `?${new URLSearchParams({ next: pathname + search })}`;
    return <Navigate to={`/sign-in${next}`} replace />;
  }
  if (problem) {
    return (
      <Center component="main" mih="100dvh">
        <LoadProblem problem={problem} onRetry={refresh} />
      </Center>
    );
  }
  return session && <SessionContext value={session}>{children}</SessionContext>;
}
