import { defineTexts } from "@/i18n";

// Apart from the other words of reasons, which are in the first load.
// prettier-ignore
export const useCauseTexts = defineTexts("wait-causes", {
  RESERVED: ["Job {{job}} has waited long, and has reserved them.", "作业 {{job}} 等待已久，已预留这些卡。"],
  CLAIMED: ["Job {{job}} is within its guarantee and will soon reclaim, so no borrower starts in its way.", "作业 {{job}} 在保障额度之内且即将收回卡，因此不会启动妨碍它的借用作业。"],
  RESERVING: ["It has waited long, so GPUs are reserved for it as they come free.", "它等待已久，空出的卡会陆续为它预留。"],
  OVER_GUARANTEE: ["Its team would be over its guarantee with this job, so it cannot reclaim.", "加上此作业后团队将超出保障额度，因此它不能收回卡。"],
  NO_GUARANTEE: ["No guarantee covers it, so it cannot reclaim.", "它不在任何保障额度之内，因此不能收回卡。"],
  NO_VICTIMS: ["It is within its guarantee, but pausing the borrowers that it may would not make room.", "它在保障额度之内，但即使暂停所有可暂停的借用作业也腾不出位置。"],
  NO_BORROW_JOBS: ["Jobs that never borrow are in its way, and those are not reclaimed.", "所需的卡被从不借用的作业占用，这类作业不会被收回。"],
  AWAITS_TURN: ["It can take a turn at {{time}}, when enough borrowers have had theirs.", "到 {{time}}，将有足够多的借用作业用完轮次，届时可轮到它。"],
  HAD_ITS_TURN: ["It has run before, so jobs that are due a turn go first.", "它已经运行过，因此应轮到的作业优先。"],
  TOO_LONG: ["It could take a turn if it had a time limit within one turn.", "如果它的时间上限不超过一个轮次，就可以参与轮转。"],
  WOULD_NOT_YIELD: ["It could take a turn if it were resumable, or had a time limit within one turn.", "如果它可续跑，或时间上限不超过一个轮次，就可以参与轮转。"],
  seeJob: ["See job {{job}}", "查看作业 {{job}}"],
});
