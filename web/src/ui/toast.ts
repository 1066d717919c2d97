import { notifications, type NotificationData } from "@mantine/notifications";
import { useCallback, useState } from "react";
import { refreshAll } from "@/api/live";
import { expectProblem } from "@/api/problem";
import { useCommon } from "@/i18n/common";
import { useProblemText } from "./Loaded";

export function useToast() {
  const t = useCommon();
  return useCallback(
    (toast: NotificationData) => {
      notifications.show({ withBorder: true, closeButtonProps: { "aria-label": t("close") }, ...toast });
    },
    [t],
  );
}

/** For a button that acts at once, with no form: a failure becomes a toast, and so does a string that `work` returns. */
export function useAction() {
  const t = useCommon();
  const explain = useProblemText();
  const toast = useToast();
  const [isBusy, setBusy] = useState(false);

  async function act(work: () => Promise<unknown>) {
    setBusy(true);
    try {
      const message = await work();
      refreshAll();
      if (typeof message === "string") toast({ message });
    } catch (error) {
      const problem = expectProblem(error);
      const notice = problem.details.mayBeDone
        ? { color: "yellow", message: t("answerLost") }
        : { color: "red", title: t("didNotWork"), message: explain(problem) };
      toast({ ...notice, autoClose: 12_000 });
    } finally {
      setBusy(false);
    }
  }
  return { act, isBusy };
}
