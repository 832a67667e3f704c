# shellcheck shell=bash
# What the launchers share. Sourced, not run.

dry_run=false

die() {
  echo "error: $*" >&2
  exit 2
}

# Prints the comment at the top of the launcher.
usage() {
  sed -n '2,/^$/s/^# \{0,1\}//p' "$0"
}

# Joins the arguments into text that any POSIX shell splits back into the same arguments.
quote() {
  local argument words=() apostrophe="'\\''"
  for argument; do
    if [[ $argument =~ ^[A-Za-z0-9_./:=@,+-]+$ ]]; then
      words+=("$argument")
    else
      words+=("'${argument//\'/$apostrophe}'")
    fi
  done
  printf '%s\n' "${words[*]}"
}

# Runs a command, or prints it under --dry-run.
run() {
  if $dry_run; then quote "$@"; else "$@"; fi
}

require_count() {
  [[ $2 =~ ^[1-9][0-9]*$ ]] || die "$1 must be a positive whole number, not '$2'"
}
