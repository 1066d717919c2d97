# On top of docker-compose.yml: each job runs as its submitter. For that the server and Ray run as root.
x-ray: &ray
  user: "0"
  # Python imports from here, and the image's own is writable by user 1000.
  working_dir: /root
  environment:
    # Ray's folder holds every job's output, and only root can enter this one.
    RAY_TMPDIR: /root
  volumes: [private-runs:/srv/allotment]

services:
  server:
    user: "0"
    working_dir: /root
    environment:
      ALLOT_RUN_AS: submitter
      ALLOT_RUN_ROOT: /srv/allotment
    volumes: [private-runs:/srv/allotment]
  ray-head: *ray
  ray-worker: *ray

volumes:
  private-runs:
