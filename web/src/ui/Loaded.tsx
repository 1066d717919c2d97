import { Button, Skeleton, Stack } from "@mantine/core";
import { IconAlertTriangle } from "@tabler/icons-react";
import type { ReactNode } from "react";
import type { LiveQuery } from "@/api/live";
import type { Problem } from "@/api/problem";
import { useCommon } from "@/i18n/common";
import { useSentence } from "@/sentences";
import { Empty } from "./Empty";
import classes from "./ui.module.css";

/** A query's content once it has come, and until then its loading or error state. */
export function Loaded<Data>({ query, children }: { query: LiveQuery<Data>; children: (data: Data) => ReactNode }) {
  if (query.problem) return <LoadProblem problem={query.problem} onRetry={query.refresh} />;
  if (query.data === undefined) return <Loading />;
  return (
    <Stack gap="md" className={query.isStale ? classes.stale : undefined} aria-busy={query.isStale}>
      {children(query.data)}
    </Stack>
  );
}

export function Loading() {
  const t = useCommon();
  return (
    <Stack gap="sm" p="md" role="progressbar" aria-label={t("loading")} aria-busy>
      {["40%", "100%", "100%", "70%"].map((width, index) => (
        <Skeleton key={index} height={18} width={width} />
      ))}
    </Stack>
  );
}

export function useProblemText() {
  const t = useCommon();
  const say = useSentence();
  return ({ message, details: { code } }: Problem, isBesideField = false) => {
    if (code === "NETWORK") return t("unreachable");
    if (code === "FILE_CHANGED") return t("fileChanged");
    return code ? say(message, isBesideField) : message;
  };
}

export function LoadProblem({ problem, onRetry }: { problem: Problem; onRetry: () => void }) {
  const t = useCommon();
  const explain = useProblemText();
  const retry = (
    <Button variant="default" onClick={onRetry}>
      {t("tryAgain")}
    </Button>
  );
  return (
    <div role="alert">
      <Empty icon={IconAlertTriangle} tone="bad" title={t("couldNotLoad")} action={retry}>
        {explain(problem)}
      </Empty>
    </div>
  );
}
