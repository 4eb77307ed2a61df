#!/bin/bash
# Runs a shoal command for as many time limits as it takes:
#   sbatch --time=00:30:00 slurm/requeue.sbatch inverse a.npy -o x.npy
# The output must not be an input. SHOAL names the program, if it is not on the PATH.
#SBATCH --job-name=shoal
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --exclusive
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

set -euo pipefail

# Slurm's other fence can let a rank out of MPI_Init early, and its first message crashes another.
export SLURM_PMIX_FENCE=${SLURM_PMIX_FENCE:-ring}

# Slurm signals the ranks two to three minutes before the limit. They record what is finished, and
# exit with 75. If a node fails, Slurm requeues the job itself, and the last record serves.
status=0
srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit=0 --wait=30 \
  ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
  "${SHOAL:-shoal}" "$@" --resume || status=$?
if ((status == 75)); then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
