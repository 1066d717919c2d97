import { graphql } from "@/gql";

graphql(`
  fragment JobRow on Job {
    id
    name
    state
  }
`);
