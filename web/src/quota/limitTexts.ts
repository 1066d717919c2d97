import { defineTexts } from "@/i18n";

// prettier-ignore
export const useLimitTexts = defineTexts("quota-limits", {
  maxConcurrentGpus: ["GPUs at once", "同时使用卡数"],
  maxConcurrentJobs: ["Jobs at once", "同时作业数"],
  dailyGpuHours: ["GPU-hours a day", "每日卡时"],
  borrowLimit: ["Borrowing limit", "借用上限"],
  storageGb: ["Storage (GB)", "存储（GB）"],
  priority: ["Priority", "优先级"],
  allowedProfiles: ["Allowed profiles", "可用规格"],
  guaranteeHelp: ["With borrowing on, this is the team's guarantee.", "开启借用后，即为团队的保障额度。"],
  borrowHelp: ["Idle GPUs that it may use beyond that.", "可在此之外借用的空闲卡数。"],
  zeroIsNone: ["0 means no limit.", "0 表示不限。"],
  priorityHelp: ["Higher goes first.", "数值越大越优先。"],
  all: ["All", "全部"],
  perSeries: ["Limits on single series", "按系列限制"],
  ofSeries: ["{{limit}}, {{series}}", "{{limit}}（{{series}}）"],
  title: ["Quota of {{name}}", "{{name}} 的配额"],
  hasQuota: ["Has a quota", "设置配额"],
  "without.team": ["Without a quota, a team is unlimited.", "没有配额的团队不受限制。"],
  "without.user": ["While quotas are enforced, a member without one cannot submit jobs.", "强制执行配额时，没有配额的成员无法提交作业。"],
  "without.default": ["Without it, an admin has to give each new account its quota.", "不设置时，须由管理员为每个新账户分配配额。"],
  defaultTitle: ["Default quota", "默认配额"],
  hoursADay: ["{{hours}} GPU-hours a day", "每日 {{hours}} 卡时"],
  borrows: ["may borrow {{count, number}}", "可借用 {{count, number}} 张"],
  moreLimits: ["{{count}} more", "另有 {{count}} 项"],
});
