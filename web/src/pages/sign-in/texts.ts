import { defineTexts } from "@/i18n";

// prettier-ignore
export const useTexts = defineTexts("sign-in", {
  title: ["Sign in", "登录"],
  tagline: ["Every team its share. No GPU left idle.", "每个团队各得其份，每张卡都不闲置。"],
  pitch: ["Quotas, lending and billing for a GPU cluster that teams share.", "面向多团队共享 GPU 集群的配额、借用与计费。"],
  username: ["Username", "用户名"],
  password: ["Password", "密码"],
  sso: ["Continue with {{label}}", "使用 {{label}} 登录"],
  or: ["or", "或"],
  noPassword: ["No password, or forgotten it? An admin can send you a link that signs you in.", "还没有密码，或忘记了密码？请向管理员索取登录链接。"],
  BAD_PASSWORD: ["That name and password do not match.", "用户名或密码不正确。"],
  LINK_INVALID: ["That sign-in link has been used or has expired. Ask an admin for another.", "该登录链接已被使用或已过期，请向管理员重新索取。"],
  ACCOUNT_DISABLED: ["Your account is disabled. An admin can enable it.", "你的账户已停用，管理员可以重新启用。"],
  SSO_OFF: ["Single sign-on is not set up on this server.", "此服务器未配置单点登录。"],
  SSO_UNAVAILABLE: [
    "The sign-in provider is not answering. Try again soon; passwords and API tokens still work.",
    "身份提供方没有响应，请稍后重试；密码和 API 令牌仍然可用。",
  ],
  SSO_DENIED: ["The sign-in provider did not let you in.", "身份提供方拒绝了此次登录。"],
  SSO_EXPIRED: ["That sign-in took too long or was begun in another browser. Try again.", "登录超时，或是在其他浏览器中发起的，请重试。"],
  SSO_REFUSED: [
    "The sign-in provider's answer could not be trusted. An admin will find the cause in the server's log.",
    "身份提供方的响应不可信，管理员可在服务器日志中查看原因。",
  ],
  SSO_BAD_NAME: ["The sign-in provider sent no name that can be used as an account's. Tell an admin.", "身份提供方没有提供可用作账户名的名称，请告知管理员。"],
  SSO_NAME_TAKEN: [
    "Another account already has your name. If it is yours, ask an admin to mark it for single sign-on.",
    "已有同名账户。如果那是你的账户，请让管理员将其标记为单点登录。",
  ],
});
