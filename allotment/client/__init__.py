"""A client of the GraphQL API. It imports nothing else of Allotment, so that it works wherever it is imported."""

from allotment.client.client import Client
from allotment.client.errors import AllotmentError, Unreachable
from allotment.client.job import Job
from allotment.client.reports import Bill, BillLine, Meter, Reason, Summary

__all__ = ["AllotmentError", "Bill", "BillLine", "Client", "Job", "Meter", "Reason", "Summary", "Unreachable"]
