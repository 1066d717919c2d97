# Two teams that lend each other idle GPUs. The GPUs are only declared: on a host with GPUs, drop `series`, and name in
# `rates` the one that `allot admin series` lists.
settings: {enforce: true, preemption: true}
series:
  - {id: demo, nodes: 1, gpus_per_node: 8}
rates:
  - {series: demo, price: "2.00"}
teams:
  - key: vision
    display_name: Computer Vision
    quota: {max_concurrent_gpus: 4}
    monthly_budget: "5000.00"
    members: {alice: owner}
    projects: [detector]
  - key: speech
    display_name: Speech
    quota: {max_concurrent_gpus: 4}
    members: {bob: member}
    projects: [asr]
# The first start made this project. It has no team, so GPUs that its jobs took could not be reclaimed.
projects: [{name: default, archived: true}]
users:
  - {username: alice, quota: {max_concurrent_gpus: 8}}
  - {username: bob, quota: {max_concurrent_gpus: 8}}
