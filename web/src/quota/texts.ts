import { defineTexts } from "@/i18n";

// prettier-ignore
export const useQuotaTexts = defineTexts("my-quota", {
  title: ["My quota", "我的配额"],
  CONCURRENT_GPUS: ["GPUs at once", "同时使用的卡数"],
  CONCURRENT_JOBS: ["Unfinished jobs", "未完成的作业"],
  overflow: ["Up to {{limit}} run at once, and the rest wait. Another is refused unless it waits for quota.", "最多同时运行 {{limit}} 个，其余排队。再提交的作业须选择等待配额，否则会被拒绝。"],
  runningJobs: ["Running jobs", "运行中的作业"],
  DAILY_GPU_HOURS: ["GPU-hours today", "今日卡时"],
  STORAGE: ["Storage, GB", "存储（GB）"],
  profiles: ["Allowed profiles", "可用规格"],
  recent: ["Recent GPU-hours", "近期卡时"],
  recentHelp: ["Within a team, at one priority, whoever has fewer goes first.", "同一团队内，优先级相同时，用量少者优先。"],
  unlimited: ["{{used}} · no limit", "{{used}} · 不限"],
  exempt: ["Admins have no personal limits. Those of teams still apply.", "管理员不受个人配额限制，但团队限制仍然适用。"],
  noQuota: ["You have no quota yet, so your jobs would be refused.", "你还没有配额，提交的作业会被拒绝。"],
  noQuotaSoft: ["You have no quota yet. You will need one once quotas are enforced.", "你还没有配额。强制执行配额后将需要配额。"],
  ask: ["Ask for more quota", "申请更多配额"],
  askShort: ["Ask for more", "申请更多"],
  freeSpace: ["Free some space", "释放空间"],
  askBody: ["Change the limits that you need. An admin decides, and approval applies them at once.", "修改你需要的限制。由管理员审批，批准后立即生效。"],
  reason: ["Reason", "理由"],
  send: ["Send the request", "发送申请"],
  sent: ["Your request has been sent. You will be told of the answer.", "申请已发送，有结果后会通知你。"],
  unchanged: ["Change at least one limit.", "请至少修改一项限制。"],
});
