import { createClient as createSocket } from "graphql-ws";
import { Client, fetchExchange, subscriptionExchange, type AnyVariables } from "urql";
import type { TypedDocumentString } from "@/gql/graphql";
import { Problem } from "./problem";
import { seenHeaders } from "./seen";

export type Operation<Data, Variables> = TypedDocumentString<Data, Variables>;

const PING_EVERY_MS = 10_000;
const PONG_WITHIN_MS = 10_000;
const LONGEST_RETRY_MS = 5_000;

let pongDeadline: number | undefined;

const socket = createSocket({
  url: `${location.origin.replace(/^http/, "ws")}/graphql`,
  // `follow` subscribes again itself, since some subscriptions go on from where they were.
  retryAttempts: 0,
  keepAlive: PING_EVERY_MS,
  on: {
    // A cable pulled or a laptop woken closes nothing: only silence tells.
    ping: (received) => {
      if (!received) pongDeadline = setTimeout(() => socket.terminate(), PONG_WITHIN_MS);
    },
    pong: () => clearTimeout(pongDeadline),
    closed: () => clearTimeout(pongDeadline),
  },
});

/** It has no cache: the server says what has changed, and pages ask again. */
export const client = new Client({
  url: "/graphql",
  preferGetMethod: false,
  exchanges: [
    fetchExchange,
    subscriptionExchange({
      forwardSubscription: (body) => ({
        subscribe: (sink) => ({ unsubscribe: socket.subscribe({ ...body, query: body.query ?? "" }, sink) }),
      }),
    }),
  ],
});

/** Runs a query or a mutation once. Throws a `Problem`. */
export async function request<Data, Variables extends AnyVariables>(
  operation: Operation<Data, Variables>,
  variables: NoInfer<Variables>,
): Promise<Data> {
  const text = operation.toString();
  const isMutation = text.trimStart().startsWith("mutation");
  const { data, error } = await (isMutation
    ? client.mutation(text, variables, { fetchOptions: { headers: seenHeaders() } })
    : client.query(text, variables));
  if (error) throw Problem.of(error, isMutation);
  return data as Data;
}

interface Follower<Data, Variables> {
  /** Asked anew each time that the subscription is made. */
  variables: () => Variables;
  onData: (data: Data) => void;
  onLost?: () => void;
}

/** Subscribes, and again after each failure, until the server completes it or the returned function is called. */
export function follow<Data, Variables extends AnyVariables>(
  operation: Operation<Data, Variables>,
  follower: Follower<Data, NoInfer<Variables>>,
): () => void {
  let failures = 0;
  let retry: number | undefined;
  let subscription: { unsubscribe: () => void };

  function subscribe() {
    subscription = client
      .subscription(operation.toString(), follower.variables())
      .subscribe(({ data, error, hasNext }) => {
        if (error) {
          subscription.unsubscribe();
          follower.onLost?.();
          // The jitter keeps every open console from returning to a restarted server in the same instant.
          retry = setTimeout(subscribe, Math.min(LONGEST_RETRY_MS, 500 * 2 ** failures++) * (0.5 + Math.random() / 2));
        } else if (data && hasNext) {
          // urql marks the end by giving the last event again, without hasNext.
          failures = 0;
          follower.onData(data);
        }
      });
  }

  subscribe();
  return () => {
    clearTimeout(retry);
    subscription.unsubscribe();
  };
}
