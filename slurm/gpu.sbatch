#!/bin/bash
# Runs a shoal command with one rank for each GPU. Keep the two counts per node equal:
#   sbatch --nodes=4 --gpus-per-node=8 --ntasks-per-node=8 slurm/gpu.sbatch inverse a.npy -o x.npy
# SHOAL names the program, if it is not on the PATH.
#SBATCH --job-name=shoal
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00

set -euo pipefail

# Slurm's other fence can let a rank out of MPI_Init early, and its first message crashes another.
export SLURM_PMIX_FENCE=${SLURM_PMIX_FENCE:-ring}

# Every rank sees all of its node's GPUs, and shoal picks by node-local rank. Binding them, as
# --gpus-per-task does, hides a rank's neighbours from it, and NCCL then fails to reach them.
srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit=0 --wait=30 \
  --gpu-bind=none --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  "${SHOAL:-shoal}" "$@" --device cuda
