#!/bin/bash
# Times an op on 1, 2, 4, ... of the job's nodes. The arguments are those of `shoal bench`:
#   sbatch --nodes=16 slurm/scaling.sbatch inverse --size 16
# The batch grows with the ranks, unless --count fixes it. SHOAL names the program, if it is not on
# the PATH.
#SBATCH --job-name=shoal-scaling
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --exclusive
#SBATCH --time=00:20:00

set -euo pipefail

# Slurm's other fence can let a rank out of MPI_Init early, and its first message crashes another.
export SLURM_PMIX_FENCE=${SLURM_PMIX_FENCE:-ring}

counts=()
for ((nodes = 1; nodes < SLURM_JOB_NUM_NODES; nodes *= 2)); do counts+=("$nodes"); done

printf '| Nodes | Ranks | Per second | Efficiency |\n|--:|--:|--:|--:|\n'
for nodes in "${counts[@]}" "$SLURM_JOB_NUM_NODES"; do
  ranks=$((nodes * SLURM_NTASKS_PER_NODE))
  speed=$(srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit=0 --wait=30 \
    --nodes="$nodes" --ntasks="$ranks" \
    ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
    "${SHOAL:-shoal}" bench "$@" | awk '$1 == "speed:" { print $2 }')
  : "${on_one_node:=$speed}"
  echo "| $nodes | $ranks | $speed | $((on_one_node ? 100 * speed / (nodes * on_one_node) : 0))% |"
done
