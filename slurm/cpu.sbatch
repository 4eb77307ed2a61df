#!/bin/bash
# Runs a shoal command on whole CPU nodes:
#   sbatch --nodes=8 slurm/cpu.sbatch inverse a.npy -o x.npy
# The ranks of a node share its cores. SHOAL names the program, if it is not on the PATH.
#SBATCH --job-name=shoal
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --exclusive
#SBATCH --time=01:00:00

set -euo pipefail

# Slurm's other fence can let a rank out of MPI_Init early, and its first message crashes another.
export SLURM_PMIX_FENCE=${SLURM_PMIX_FENCE:-ring}

# Some versions of srun do not inherit --cpus-per-task. --wait ends a job that has lost a rank,
# where --kill-on-bad-exit would also replace shoal's own exit status with that of a kill.
srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit=0 --wait=30 \
  ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
  "${SHOAL:-shoal}" "$@" --device cpu
