import { defineTexts } from "@/i18n";

// prettier-ignore
export const useTexts = defineTexts("reasons", {
  team: ["Team {{team}}", "团队 {{team}} "],
  submitter: ["The submitter", "提交者"],
  seriesGpus: ["{{count, number}} × {{series}}", "{{count, number}} 张 {{series}} 卡"],

  "title.NO_QUOTA": ["No quota", "没有配额"],
  NO_QUOTA: ["The submitter has no quota yet.", "提交者还没有配额。"],
  "title.ACCOUNT_DISABLED": ["Account disabled", "账户已停用"],
  ACCOUNT_DISABLED: ["The submitter's account is disabled.", "提交者的账户已停用。"],
  "title.CONCURRENT_GPUS": ["GPU limit", "卡数上限"],
  CONCURRENT_GPUS: [
    "{{owner}} may use {{limitGpus}} and is using {{used}}; this job needs {{requested}}.",
    "{{owner}}最多可用 {{limitGpus}}，已用 {{used}} 张；此作业需要 {{requested}} 张。",
  ],
  "title.NO_BORROW": ["Guarantee in use", "保障额度已用满"],
  NO_BORROW: [
    "{{owner}} is guaranteed {{limitGpus}} and is using {{used}}; this job needs {{requested}} and may not borrow.",
    "{{owner}}的保障额度为 {{limitGpus}}，已用 {{used}} 张；此作业需要 {{requested}} 张，且不允许借用。",
  ],
  "title.BORROW_LIMIT": ["Borrowing limit", "借用上限"],
  BORROW_LIMIT: [
    "{{owner}} may use {{limitGpus}} with borrowing and is using {{used}}; this job needs {{requested}}.",
    "{{owner}}连同借用最多可用 {{limitGpus}}，已用 {{used}} 张；此作业需要 {{requested}} 张。",
  ],
  "title.CONCURRENT_JOBS": ["Job limit", "作业数上限"],
  CONCURRENT_JOBS: [
    "{{owner}} may have {{limitJobs}} at once and has {{used}}.",
    "{{owner}}最多可同时有 {{limitJobs}}，现有 {{used}} 个。",
  ],
  "title.QUEUE_FULL": ["Too many unfinished jobs", "未完成的作业过多"],
  QUEUE_FULL: ["Nobody may have more than {{limit}} unfinished jobs.", "每人最多可有 {{limit}} 个未完成的作业。"],
  "title.DAILY_GPU_HOURS": ["Daily GPU-hours", "每日卡时"],
  DAILY_GPU_HOURS: [
    "{{owner}} has used {{used}} {{series}}GPU-hours today, of {{limit}} a day.",
    "{{owner}}今天已用 {{used}} {{series}}卡时，每日上限为 {{limit}}。",
  ],
  "title.STORAGE": ["Storage limit", "存储上限"],
  STORAGE: [
    "The submitter's run directories hold {{used}} GB, and the limit is {{limit}} GB.",
    "提交者的运行目录已占用 {{used}} GB，上限为 {{limit}} GB。",
  ],
  "title.MONTHLY_BUDGET": ["Monthly budget", "月度预算"],
  MONTHLY_BUDGET: ["{{owner}} has spent its monthly budget.", "{{owner}}已用完本月预算。"],
  budgetWithAmounts: [
    "{{owner}} has spent {{spent}} of its monthly budget of {{budget}}.",
    "{{owner}}本月已花费 {{spent}}，预算为 {{budget}}。",
  ],
  "title.PROFILE_NOT_ALLOWED": ["Profile not allowed", "规格不可用"],
  PROFILE_NOT_ALLOWED: ["The submitter's quota does not allow the profile {{note}}.", "提交者的配额不允许使用规格 {{note}}。"],
  "title.TOO_LARGE": ["Too large", "作业过大"],
  TOO_LARGE: [
    "The nodes, with {{limitGpus}} in all, cannot hold {{requested}} in equal shares as asked.",
    "各节点共有 {{limitGpus}}，无法按要求均分容纳 {{requested}} 张。",
  ],
  "title.TIME_WINDOW": ["Outside the time window", "不在可用时段"],
  TIME_WINDOW: ["The {{series}}GPUs are outside their time windows.", "当前不在{{series}}卡的可用时段内。"],
  "title.MAINTENANCE": ["Maintenance", "维护中"],
  MAINTENANCE: ["The {{series}}nodes that it needs are drained: {{note}}", "所需的{{series}}节点已排空：{{note}}"],
  "title.NO_FREE_CARDS": ["Not enough free GPUs", "空闲卡不足"],
  NO_FREE_CARDS: ["Needs {{wantedGpus}}; {{free}} of {{limit}} free.", "需要 {{wantedGpus}}；共 {{limit}} 张，空闲 {{free}} 张。"],
  "title.SCATTERED": ["Free GPUs are scattered", "空闲卡过于分散"],
  SCATTERED: [
    "Needs {{wantedGpus}}; {{free}} of {{limit}} are free, but scattered over too many nodes.",
    "需要 {{wantedGpus}}；共 {{limit}} 张，空闲 {{free}} 张，但分散在过多节点上。",
  ],
  "title.HELD": ["GPUs held for another job", "卡已为其他作业预留"],
  HELD: ["Needs {{wantedGpus}}; those that are free are held for another job.", "需要 {{wantedGpus}}；空闲的卡已为其他作业预留。"],
  "title.RECLAIMING": ["Reclaiming GPUs", "正在收回卡"],
  RECLAIMING: ["Needs {{wantedGpus}}, held for it while the jobs on them stop.", "需要 {{wantedGpus}}，已为其预留，正等待卡上的作业停止。"],
  "title.PROTECTED": ["Borrowers are protected", "借用者仍在保护期"],
  PROTECTED: [
    "Needs {{wantedGpus}}; the jobs that borrowed them have not yet had their minimum runtime.",
    "需要 {{wantedGpus}}；借用这些卡的作业尚未达到最短运行时间。",
  ],

  clearsAt: ["Clears at {{time}}.", "将于 {{time}} 解除。"],
  "remedy.WAIT": ["It will start by itself.", "作业会自动启动。"],
  "remedy.WAIT_FOR_QUOTA": ["Try again later, or let it wait for quota.", "请稍后重试，或让作业排队等待配额。"],
  "remedy.REQUEST_QUOTA": ["An admin can give more quota.", "可向管理员申请更多配额。"],
  "remedy.REQUEST_EXCEPTION": ["It can wait, or be given an exception.", "可以继续等待，也可以申请例外。"],
  "remedy.CLEAN": ["Removing old run directories frees space.", "删除旧的运行目录即可释放空间。"],
  "remedy.CHANGE_JOB": ["Submit it in another shape or on another profile.", "请调整卡数、节点数或规格后再提交。"],
  "remedy.ASK_ADMIN": ["Ask an admin.", "请联系管理员。"],
});
