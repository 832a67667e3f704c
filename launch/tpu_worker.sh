#!/usr/bin/env bash
# The part of tpu.sh that runs on each worker. All that it makes is under ~/ephris.

set -euo pipefail
mkdir -p ~/ephris/source
cd ~/ephris

# The trainer inherits this lock, and so holds it for exactly as long as it lives.
is_idle() {
  exec 9>>running.lock
  flock --nonblock 9
}

require_idle() {
  is_idle || { echo "error: the trainer is still running on $HOSTNAME; stop it first" >&2 && exit 1; }
}

case $1 in
  install)
    require_idle
    tar -xzf ~/ephris-source.tar.gz -C source
    # The images' own Python is too old, so uv fetches another.
    python3 -m pip install --quiet --upgrade --target tools uv
    [[ -d venv ]] || tools/bin/uv venv --python 3.12 venv
    tools/bin/uv pip install --python venv/bin/python --editable './source[tpu]'
    ;;
  start)
    require_idle
    cd source
    nohup ../venv/bin/python -m ephris_jax.train --detect_cluster "${@:2}" </dev/null >>../train.log 2>&1 &
    echo $! >../train.pid
    ;;
  stop)
    if ! is_idle; then
      kill -TERM "$(cat train.pid)" || true # it may have stopped with its peers just now
      flock 9
    fi
    ;;
  logs) tail -n 50 -F train.log ;;
esac
