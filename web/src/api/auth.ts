import { Problem } from "./problem";

export interface AuthOptions {
  signedIn: boolean;
  sso: { label: string } | null;
  errors: Record<string, string>;
}

/** Calls one of the routes that set or clear the session's cookie. With a body it posts. Throws a `Problem`. */
export async function callAuth<Answer>(route: string, body?: object): Promise<Answer> {
  const posting = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  let response: Response, answer;
  try {
    response = await fetch(`/auth/${route}`, posting);
    answer = response.status === 204 ? null : await response.json();
  } catch (error) {
    throw new Problem(String(error), { code: "NETWORK" });
  }
  if (!response.ok) throw new Problem(answer.errors[0].message, answer.errors[0].extensions);
  return answer;
}
