import { defineTexts } from "@/i18n";

// prettier-ignore
export const useTexts = defineTexts("explorer", {
  title: ["GraphQL explorer", "GraphQL 浏览器"],
  description: ["Whatever the console does, a script can. Operations here run for real, as you.", "控制台能做的，脚本都能做。这里的操作会以你的身份真实执行。"],
  operation: ["Operation", "操作"],
  keys: ["Ctrl+Space completes. Ctrl+Enter runs the operation under the cursor.", "Ctrl+Space 补全，Ctrl+Enter 运行光标处的操作。"],
  variables: ["Variables, as JSON", "变量（JSON）"],
  run: ["Run", "运行"],
  stop: ["Stop", "停止"],
  result: ["Result", "结果"],
  noResult: ["The answer appears here.", "结果将显示在这里。"],
  waiting: ["Waiting for the server…", "正在等待服务器…"],
  noOperation: ["Put the cursor in the operation that is to run.", "请把光标放在要运行的操作中。"],
  schema: ["Schema", "Schema"],
  find: ["Find a type or field", "查找类型或字段"],
  nothingFound: ["Nothing has that name.", "没有找到。"],
});
