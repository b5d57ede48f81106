# snakemake train_tacos --profile workflow/profiles/slurm \
#     --default-resources slurm_account=ACCOUNT slurm_partition=PARTITION
# Memory and time are set in the rules. docs/clusters.md shows how to change them.
executor: slurm
jobs: 32
local-cores: 4
latency-wait: 60
# A retry resumes from the last finished video or epoch.
retries: 3
keep-going: true
show-failed-logs: true
# The default, sacct, never sees a job end on a cluster without accounting.
slurm-status-command: squeue
set-resources:
  # tasks_per_gpu: 0 starts one process, however many GPUs it has.
  detect: {gpu: 1, tasks_per_gpu: 0}
  fit: {gpu: 1, nodes: 1, tasks_per_gpu: 0}
  fit_variant: {gpu: 1, tasks_per_gpu: 0}
  evaluate: {gpu: 1, tasks_per_gpu: 0}
