# Read by the install scripts: how to ask this machine for a program, and what to say if it fails.

servers=$PWD/.venv/servers
PATH=$servers/bin:$PATH
mkdir -p "$servers/bin"

has() { command -v "$1" >/dev/null 2>&1; }

# Never asks for a password.
from_apt() {
  has apt-get || return 1
  sudo=
  [ "$(id -u)" = 0 ] || { sudo='sudo -n' && $sudo true 2>/dev/null; } || return 1
  $sudo apt-get update -qq &&
    $sudo env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

from_brew() { has brew && brew install --quiet "$1"; }

# A package, then the programs wanted from it.
from_conda() {
  has micromamba || return 1
  prefix=$servers/$1
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$1" >/dev/null || return 1
  shift
  for program; do ln -sf "$prefix/bin/$program" "$servers/bin/"; done
}

give_up() {
  echo "Could not install $1, so the $2 tests will be skipped." >&2
  if [ "${CI:-}" = true ]; then
    echo "Under CI=true they must run." >&2
    exit 1
  fi
}
