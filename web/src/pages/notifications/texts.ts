import { defineTexts } from "@/i18n";

// prettier-ignore
export const useTexts = defineTexts("notifications", {
  title: ["Notifications", "通知"],
  description: ["What has happened to your jobs, requests and budgets.", "与你的作业、申请和预算有关的动态。"],
  bell: ["Notifications: {{count}} unread", "通知：{{count}} 条未读"],
  all: ["All", "全部"],
  unread: ["Unread", "未读"],
  markAll: ["Mark all as read", "全部标为已读"],
  markOne: ["Mark as read", "标为已读"],
  empty: ["You are up to date", "没有新通知"],
  emptyBody: [
    "You will hear here when a job of yours is reclaimed or resumes, and when a request needs you.",
    "你的作业被收回或恢复运行、有申请需要你处理时，都会在这里通知你。",
  ],

  JOB_RECLAIMED: ["{{jobName}} was reclaimed", "{{jobName}} 的卡已被收回"],
  reclaimed: [
    "Team {{teamName}} needed the {{series}} cards that it had borrowed. It will resume by itself, from its checkpoint.",
    "团队 {{teamName}} 需要它借用的 {{series}} 卡。作业会从检查点自动恢复，你无需操作。",
  ],
  JOB_PAUSED: ["{{jobName}} was paused", "{{jobName}} 已暂停"],
  windowClosed: [
    "The time window of {{series}} closed. It will resume by itself, from its checkpoint.",
    "{{series}} 的可用时段已结束。作业会从检查点自动恢复，你无需操作。",
  ],
  drained: [
    "Its nodes are being drained for maintenance. It will resume by itself, from its checkpoint.",
    "其节点正在排空以便维护。作业会从检查点自动恢复，你无需操作。",
  ],
  JOB_RESUMED: ["{{jobName}} is running again", "{{jobName}} 已恢复运行"],
  resumed: ["Attempt {{attempt}} has started, from its checkpoint.", "已从检查点开始第 {{attempt}} 次运行。"],
  JOB_LOST: ["{{jobName}} lost its node or process", "{{jobName}} 的节点或进程已丢失"],
  requeued: ["It has been queued again.", "作业已重新排队。"],
  lostTooOften: ["That has happened too often, so it has failed.", "丢失次数过多，作业已失败。"],
  BUDGET_WARNING: ["{{teamName}} has reached {{percent}}% of its budget", "{{teamName}} 已用掉 {{percent}}% 的预算"],
  BUDGET_SPENT: ["{{teamName}} has spent its budget", "{{teamName}} 的预算已用完"],
  spent: ["{{spent}} of {{budget}} for {{month}}.", "{{month}}已花费 {{spent}}，预算为 {{budget}}。"],
  spentAndHeld: [
    "{{spent}} of {{budget}} for {{month}}. New jobs wait until the month turns or the budget is raised.",
    "{{month}}已花费 {{spent}}，预算为 {{budget}}。新作业将等到下月或预算提高后再启动。",
  ],
  APPROVAL_REQUESTED: ["{{requester}} asks for {{subject}}", "{{requester}} 申请{{subject}}"],
  "subject.EXCEPTION": ["an exception for {{jobName}}", "作业 {{jobName}} 的例外"],
  "subject.USER_QUOTA": ["a change of quota", "调整个人配额"],
  "subject.TEAM_QUOTA": ["a change of {{teamName}}'s quota", "调整 {{teamName}} 的配额"],
  "subject.TEAM_BUDGET": ["a change of {{teamName}}'s budget", "调整 {{teamName}} 的预算"],
  "closed.APPROVED": ["{{decidedBy}} approved your request", "{{decidedBy}} 批准了你的申请"],
  "closed.REJECTED": ["{{decidedBy}} rejected your request", "{{decidedBy}} 拒绝了你的申请"],
  "closed.EXPIRED": ["Your request expired with no answer", "你的申请无人处理，已过期"],
  "closed.MOOT": ["Your request is no longer needed", "你的申请已无需处理"],
  youAsked: ["You asked for {{subject}}.", "你申请的是{{subject}}。"],
  youAskedNote: ["You asked for {{subject}}. They say: {{note}}", "你申请的是{{subject}}。备注：{{note}}"],
  WATCHDOG_FINDING: ["The watchdog found something", "巡检发现问题"],
});
