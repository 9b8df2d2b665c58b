# What `quadrat run --slurm` uses. The rules work out their own threads, memory and time,
# and double the last two at each retry.
executor: slurm
jobs: 100
max-threads: 16
retries: 2
latency-wait: 60
keep-going: true
rerun-incomplete: true
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
