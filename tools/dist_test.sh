#!/usr/bin/env bash
usage='Usage: dist_test.sh CONFIG MODEL NPROC [options of test.py]'
exec "$(dirname "$0")/torchrun.sh" "${3:?$usage}" test.py "$1" "$2" "${@:4}"
