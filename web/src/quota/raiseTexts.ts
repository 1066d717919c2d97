import { defineTexts } from "@/i18n";

// prettier-ignore
export const useRaiseTexts = defineTexts("raises", {
  until: ["Until ({{zone}})", "截止时间（{{zone}}）"],
  untilHelp: ["With a time, it is a raise that falls back by itself. Left empty, the change is for good.", "填写时间即为临时提额，到期自动恢复。留空则为永久修改。"],
  inForce: ["Raises in force", "生效中的临时提额"],
  tickToExtend: ["Tick those that are to end at the new time. The others go on as they are.", "勾选要改到新截止时间的项，其余保持不变。"],
  tickToKeep: ["To extend one, give a time and tick it. With no time, one that you tick or change is set for good.", "如需延长，请填写时间并勾选。不填时间时，勾选或修改的项将永久生效。"],
  keepBudget: ["Keep the raised budget for good", "永久保留提高后的预算"],
  nothingRaised: ["Raise a limit, or tick a raise to extend it.", "请提高至少一项限制，或勾选要延长的临时提额。"],
  noLimitToRaise: ["It has no limit to raise. To set one, leave the time empty.", "此项没有可提高的限制。如需设置限制，请将时间留空。"],
  notAbove: ["A raise must be above the usual {{usual}}. To set it for good, leave the time empty.", "临时提额须高于平时的 {{usual}}。如需永久修改，请将时间留空。"],
  needsNumber: ["Give a number: a raise cannot lift this limit altogether.", "请输入数字：临时提额不能完全取消此项限制。"],
  end: ["End raises", "结束临时提额"],
  endTitle: ["End the raises of {{name}} now?", "立即结束 {{name}} 的临时提额？"],
  endBody: ["All of these fall back at once.", "以下各项将立即全部恢复。"],
  endBorrowed: ["GPUs in use beyond the usual guarantee then count as borrowed, and can be reclaimed.", "超出平时保障额度的在用卡将算作借用，可被收回。"],
  budget: ["Monthly budget", "月度预算"],
});
