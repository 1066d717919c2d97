"""Two teams with four GPUs each on one node of eight."""

TWO_TEAMS = """
settings: {enforce: true, preemption: false, min_runtime: 0s, grace_period: 60s, queue_policy: priority-fifo}
series: [{id: test, nodes: 1, gpus_per_node: 8}]
rates: [{series: test, price: "3600"}]
teams:
  - key: vision
    quota: {max_concurrent_gpus: 4}
    members: {ada: member, olga: owner, vip: member}
    projects: [detector]
  - {key: speech, quota: {max_concurrent_gpus: 4}, members: {bo: member, few: member}, projects: [asr]}
users:
  - {username: ada, quota: {max_concurrent_gpus: 8}}
  - {username: bo, quota: {max_concurrent_gpus: 8}}
  - {username: vip, quota: {max_concurrent_gpus: 8, priority: 5}}
  - {username: few, quota: {max_concurrent_gpus: 8, max_concurrent_jobs: 3}}
  - {username: olga}
"""
SUBMIT = "mutation($job: SubmitJobInput!) { submitJob(input: $job) { id } }"
SUBMIT_MANY = "mutation($jobs: [SubmitJobInput!]!) { submitJobs(inputs: $jobs) { id name } }"


def job_input(**changes):
    return {"project": "detector", "profile": "test", "gpus": 1, "command": ["sleep", "600"]} | changes


def never_starting(**changes):
    """Admitted, but larger than its team's limit."""
    return job_input(gpus=5, **changes)
