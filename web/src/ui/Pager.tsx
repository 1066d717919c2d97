import { Button, Group, Text } from "@mantine/core";
import { useLocation, useNavigate } from "react-router";
import { useCommon } from "@/i18n/common";
import classes from "./ui.module.css";

/** Spread `variables` into a connection's query. It returns to the first page when `filter` changes.
 * The page is kept in the browser's history, so Back returns to it. */
export function usePaging(list: string, filter: unknown = null, first = 50) {
  const key = JSON.stringify([list, filter]);
  const [{ search, state }, navigate] = [useLocation(), useNavigate()];
  const cursors = (state?.pages?.[key] ?? []) as string[];
  const turn = (next: string[]) =>
    void navigate({ search }, { replace: true, state: { ...state, pages: { ...state?.pages, [key]: next } } });
  return {
    variables: { first, after: cursors.at(-1) ?? null },
    page: cursors.length + 1,
    back: () => turn(cursors.slice(0, -1)),
    forward: (cursor: string) => cursors.includes(cursor) || turn([...cursors, cursor]),
  };
}

interface PagerProps {
  paging: ReturnType<typeof usePaging>;
  pageInfo: { hasNextPage: boolean; endCursor?: string | null };
  totalCount?: number;
}

export function Pager({ paging, pageInfo, totalCount }: PagerProps) {
  const t = useCommon();
  const { page, variables } = paging;
  if (page === 1 && !pageInfo.hasNextPage) return null;
  const pages = totalCount && Math.max(page, Math.ceil(totalCount / variables.first));
  return (
    <Group className={classes.pager} justify="space-between">
      <Text size="sm" c="dimmed">
        {pages ? t("pageOf", { page, pages }) : t("page", { page })}
      </Text>
      <Group gap="xs">
        <Button size="xs" variant="default" disabled={page === 1} onClick={paging.back}>
          {t("previous")}
        </Button>
        <Button
          size="xs"
          variant="default"
          disabled={!pageInfo.hasNextPage}
          onClick={() => paging.forward(pageInfo.endCursor!)}
        >
          {t("next")}
        </Button>
      </Group>
    </Group>
  );
}
