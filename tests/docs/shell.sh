# Read before each shell block. Of the programs on its PATH only these three use the network.
set -aeuo pipefail

oplt() { "$DOCS_PYTHON" -IS "$DOCS_RELAY" "$DOCS_SOCKET" "$@"; }

# The first rule that fits counts, so any other address leads to a port that the test holds shut.
curl() {
  "$DOCS_CURL" --disable --silent --show-error --fail-with-body --noproxy '*' \
    --connect-to "127.0.0.1:$OPLT_PORT:127.0.0.1:$OPLT_PORT" \
    --connect-to "::127.0.0.1:$DOCS_SHUT_PORT" "$@"
}

redis-cli() {
  local word
  for word; do
    case $word in -h | -p | -s | -u | -c | --cluster)
      echo "redis-cli $word could reach what is not one of this page's servers" >&2
      return 1
    esac
  done
  "$DOCS_REDIS_CLI" -e -u "$OPLT_REDIS_URL" "$@"
}
