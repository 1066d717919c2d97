/* submit COUNT ACCOUNT SCRIPT: sends one-GPU jobs through libslurm, and prints each acknowledged id. */
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  char *environment[] = {"PATH=/usr/bin:/bin"};
  slurm_init(NULL);
  for (int left = atoi(argv[1]); left > 0; left--) {
    job_desc_msg_t job;
    submit_response_msg_t *reply;
    slurm_init_job_desc_msg(&job);
    job.name = "fill";
    job.account = argv[2];
    job.script = argv[3];
    job.environment = environment;
    job.env_size = 1;
    job.user_id = getuid();
    job.group_id = getgid();
    job.work_dir = "/";
    job.std_out = "/dev/null";
    job.min_nodes = 1;
    job.tres_per_node = "gres:gpu:h100:1";
    if (slurm_submit_batch_job(&job, &reply)) {
      slurm_perror("submit");
      return 1;
    }
    printf("%u\n", reply->job_id);
    slurm_free_submit_response_response_msg(reply);
  }
}
