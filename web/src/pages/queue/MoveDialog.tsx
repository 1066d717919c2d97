import { Text } from "@mantine/core";
import { useCommon } from "@/i18n/common";
import { ConfirmDialog } from "@/ui/Form";
import { useToast } from "@/ui/toast";
import { canMove, movableJobs, useMover, type End } from "./order";
import type { Selected } from "./selection";
import { useTexts } from "./texts";

interface MoveDialogProps {
  end: End;
  selected: Selected[];
  onDone: () => void;
  onClose: () => void;
}

export function MoveDialog({ end, selected, onDone, onClose }: MoveDialogProps) {
  const t = useTexts();
  const common = useCommon();
  const toast = useToast();
  const move = useMover();
  const jobs = selected.filter(canMove);
  const title = t(`confirm.${end}`, { jobs: common("jobCount", { count: jobs.length }) });

  async function carryOut() {
    const teams = new Set(jobs.map(({ team }) => team!.key));
    const within = teams.size === 1 ? { team: [...teams][0] } : {};
    toast({ message: await move(await movableJobs(within, jobs), end) });
    onDone();
  }

  return (
    <ConfirmDialog
      title={title}
      confirmLabel={title}
      cancelLabel={common("goBack")}
      onConfirm={carryOut}
      onClose={onClose}
    >
      <Text size="sm">{t(`effect.${end}`)}</Text>
      <Text size="sm">{t("onlyOwn")}</Text>
      {jobs.length < selected.length && <Text size="sm">{t("unmoved", { count: selected.length - jobs.length })}</Text>}
    </ConfirmDialog>
  );
}
