import { matchPath } from "react-router";
import { useSession } from "@/api/session";

const ALSO_FOR_AUDITORS = ["/admin/prices", "/admin/audit"];

/** Whether a page is for the person's role. The server checks again; this spares them its refusals. */
export function useMayOpen() {
  const { isAdmin, isAuditor } = useSession();
  return (path: string) => {
    const is = (pattern: string) => matchPath(pattern, path) !== null;
    if (is("/admin/*")) return isAdmin || (isAuditor && ALSO_FOR_AUDITORS.some(is));
    return !(isAuditor && is("/submit"));
  };
}
