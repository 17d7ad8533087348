#!/usr/bin/env bash
usage='Usage: dist_train.sh CONFIG NPROC [options of train.py]'
exec "$(dirname "$0")/torchrun.sh" "${2:?$usage}" train.py "$1" "${@:3}"
