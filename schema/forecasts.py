"""When a waiting job is expected to start."""

from policy.model.config import Settings
from policy.simulation.forecast import Assumption, ForecastStatus, describe
from schema.base import Time, about, object_type, publish_enum, time_of
from services.planning.forecasts import ExpectedStart

publish_enum(
    ForecastStatus,
    "Whether there is an expected start and, if not, why. NO_TIME_LIMIT: a job with no time limit would have to end"
    " first. BLOCKED: it could not start even on an empty cluster. TOO_FAR: it lies beyond what was worked out."
    " PENDING: the queue is long, and the answer is not ready yet.",
)
publish_enum(
    Assumption,
    "What an expected start rests on: nothing is submitted; no quota, setting or hardware changes; jobs end at their"
    " time limits; jobs with none go on running; paused jobs take their whole grace period; jobs that others wait"
    " for succeed.",
    "ForecastAssumption",
)


@object_type
class StartForecast:
    """The outcome of running the scheduler forward from the present queue."""

    expected_start: Time | None = about("Null unless the status is KNOWN.")
    status: ForecastStatus = about("Whether a start can be given.")
    assumptions: list[Assumption] = about("What expectedStart rests on.")
    message: str = about("The same in plain English.")
    made_at: Time | None = about("The moment of the queue from which it was run.")

    @classmethod
    def of(cls, expected: ExpectedStart, settings: Settings) -> "StartForecast":
        return cls(
            expected_start=time_of(expected.at),
            status=expected.status,
            assumptions=expected.assumptions,
            message=describe(expected.status, expected.at, expected.assumptions, settings),
            made_at=time_of(expected.made_at),
        )
