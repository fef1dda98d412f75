# Read by the install scripts: how to ask this machine for a program, and what to say if it fails.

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

give_up() {
  echo "Could not install $1, so the $2 tests will be skipped." >&2
  if [ "${CI:-}" = true ]; then
    echo "Under CI=true they must run." >&2
    exit 1
  fi
}
