import type { CombinedError } from "urql";
import type { ReasonFragment } from "@/gql/graphql";

export interface ProblemDetails {
  /** The server's `extensions.code`, or NETWORK where no answer came. */
  code?: string;
  field?: string;
  reasons?: ReasonFragment[];
}

/** A failure to show to the person: one from the server, or one that a form found before sending. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly details: ProblemDetails = {},
  ) {
    super(message);
  }

  static of(error: CombinedError): Problem {
    const [first] = error.graphQLErrors;
    return first ? new Problem(first.message, first.extensions) : new Problem(error.message, { code: "NETWORK" });
  }

  /** Whether asking again later may succeed. */
  get isPassing(): boolean {
    return ["NETWORK", "UNAVAILABLE", "LIMIT"].includes(this.details.code ?? "");
  }
}

/** Anything else is a fault of the console, and is thrown on. */
export function expectProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  throw error;
}
