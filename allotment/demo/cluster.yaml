# An invented organisation. The GPUs are only declared: the demo's jobs use none.
settings:
  enforce: true
  preemption: true
  min_runtime: 10s
  grace_period: 10s
  turn: 10s
  victim_order: least-loss
  queue_policy: fair-share
series:
  - {id: h100, display_name: H100 80 GB, nodes: 4, gpus_per_node: 8}
  - {id: a100, display_name: A100 40 GB, nodes: 2, gpus_per_node: 8}
rates:
  - {series: h100, price: "2.40"}
  - {series: a100, price: "1.10"}
teams:
  - key: research
    display_name: Research
    cost_centre: CC-100
    quota: {max_concurrent_gpus: 32}
    members: {olga: owner}
  - key: vision
    display_name: Computer Vision
    parent: research
    cost_centre: CC-110
    quota: {max_concurrent_gpus: 16}
    monthly_budget: "20000.00"
    members: {ada: owner, chen: member}
    projects: [detector, segmentation]
  - key: speech
    display_name: Speech
    parent: research
    cost_centre: CC-120
    quota: {max_concurrent_gpus: 8, borrow_limit: 16}
    monthly_budget: "12000.00"
    members: {bo: member, dara: owner}
    projects: [asr, tts]
  - key: robotics
    display_name: Robotics
    parent: research
    cost_centre: CC-130
    quota: {max_concurrent_gpus: 8}
    members: {olga: owner, kai: member}
    projects: [grasping]
  - key: product
    display_name: Product ML
    cost_centre: CC-200
    quota: {max_concurrent_gpus: 16}
    monthly_budget: "9000.00"
    members: {mei: owner, noor: member}
    projects: [ranking, search]
projects: [{name: default, archived: true}]
users:
  - {username: ada, quota: {max_concurrent_gpus: 16}}
  - {username: bo, quota: {max_concurrent_gpus: 24, max_concurrent_jobs: 10, daily_gpu_hours: 400, storage_gb: 50}}
  - {username: chen, quota: {max_concurrent_gpus: 16}}
  - {username: dara, quota: {max_concurrent_gpus: 8}}
  - {username: kai, quota: {max_concurrent_gpus: 8}}
  - {username: mei, quota: {max_concurrent_gpus: 16}}
  - {username: noor, quota: {max_concurrent_gpus: 4}}
  - {username: olga, quota: {max_concurrent_gpus: 8}}
  - {username: vera, role: auditor}
