import type { JobAction } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { controlJobs } from "@/jobs/control";
import { useToast } from "@/ui/toast";
import { useTexts } from "./texts";

/** Acts on jobs, and says how many it changed and how many it passed over. */
export function useControlMany() {
  const t = useTexts();
  const common = useCommon();
  const toast = useToast();
  const counted = (count: number) => ({ jobs: common("jobCount", { count }) });
  return async (action: JobAction, ids: string[]) => {
    const changed = await controlJobs(action, ids);
    const left = ids.length - changed;
    const done = (changed > 0 || left === 0) && t(`done.${action}`, counted(changed));
    const passedOver = left > 0 && t(action === "RETRY" ? "left.retried" : "left.changed", counted(left));
    toast({ message: [done, passedOver].filter(Boolean).join(" ") });
  };
}
