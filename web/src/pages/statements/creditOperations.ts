import { graphql } from "@/gql";

graphql(`
  fragment CreditPreview on Credit {
    period
    until
    jobCount
    amount
    runningJobCount
    stillWrong
    teams {
      teamKey
      jobCount
      amount
    }
  }
`);

export const PreviewPriceCredit = graphql(`
  query PreviewPriceCredit($series: String!, $price: Micros!, $from: DateTime!, $to: DateTime) {
    credit: previewPriceCredit(series: $series, pricePerHour: $price, from: $from, to: $to) {
      ...CreditPreview
    }
  }
`);

export const CreditPrice = graphql(`
  mutation CreditPrice(
    $series: String!
    $price: Micros!
    $from: DateTime!
    $to: DateTime
    $reason: String!
    $expected: SignedMicros!
  ) {
    made: creditPrice(
      series: $series
      pricePerHour: $price
      from: $from
      to: $to
      reason: $reason
      expectedAmount: $expected
    ) {
      period
    }
  }
`);

export const PreviewLossCredit = graphql(`
  query PreviewLossCredit($node: String, $from: DateTime!, $to: DateTime) {
    credit: previewLossCredit(node: $node, from: $from, to: $to) {
      ...CreditPreview
    }
  }
`);

export const CreditLosses = graphql(`
  mutation CreditLosses($node: String, $from: DateTime!, $to: DateTime, $reason: String!, $expected: SignedMicros!) {
    made: creditLosses(node: $node, from: $from, to: $to, reason: $reason, expectedAmount: $expected) {
      period
    }
  }
`);
