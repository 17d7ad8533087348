#!/usr/bin/env bash
# Usage: torchrun.sh NPROC SCRIPT [ARGUMENT ...]. NNODES, NODE_RANK, MASTER_ADDR and PORT are as in mmdet.
set -euo pipefail
exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" \
    --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
    --nproc_per_node="$1" "$(dirname "$0")/$2" "${@:3}"
