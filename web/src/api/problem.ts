import type { CombinedError } from "urql";
import type { ReasonFragment } from "@/gql/graphql";

export interface ProblemDetails {
  /** The server's `extensions.code`, or NETWORK where no answer came. */
  code?: string;
  field?: string;
  /** It was a mutation that got no answer, so the server may have carried it out. */
  mayBeDone?: boolean;
  reasons?: ReasonFragment[];
  /** What someone else has changed since the person looked. */
  changed?: { before: object; after: object; revision: string };
}

const BAD_VARIABLE = /^Variable '\$(\w+)'(?:[^:]* at [^:]*?(\w+)\W*:)?/;

/** A failure to show to the person: one from the server, or one that a form found before sending. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly details: ProblemDetails = {},
  ) {
    super(message);
  }

  static of(error: CombinedError, isMutation: boolean): Problem {
    const [first] = error.graphQLErrors;
    if (!first) return new Problem(error.message, { code: "NETWORK", mayBeDone: isMutation });
    const field = BAD_VARIABLE.exec(first.message)?.findLast(Boolean);
    return field
      ? new Problem(`${field}: is not a valid value, or is too large.`, { code: "INVALID", field })
      : new Problem(first.message, first.extensions);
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
