from backends.interface import Phase
from policy.model.units import MINUTE


async def test_each_decision_is_logged_once_it_is_committed(desk, caplog):
    caplog.set_level("INFO", "scheduler.applier")
    await desk.apply("settings: {preemption: true}")
    borrower = await desk.run(gpus=8)
    taker = await desk.submit("bo", "asr", gpus=2, time_limit_us=MINUTE)
    await desk.schedule()
    await desk.report(borrower, Phase.ENDED, ended_at=desk.now, exit_code=143, stopped=True)
    await desk.start_running(taker)
    desk.now += MINUTE
    await desk.schedule()
    assert caplog.messages == [
        f"Starting job {borrower} with 8 GPUs on test-1",
        f"Reclaiming job {borrower} for job {taker}",
        f"Job {taker} now holds GPUs on test-1",
        f"Starting job {taker} with 2 GPUs on test-1",
        f"Stopping job {taker}: TIME_LIMIT",
    ]
