#!/bin/sh
# Runs nginx in front of every address that the name $1 has, and follows them as they change.
# Given the name itself, nginx would count all its addresses as one server of the hash.
set -u
conf=$(dirname "$0")/nginx.conf

# One 503 must not move all of a replica's models, hence max_fails.
replicas() { getent ahostsv4 "$1" | awk '{ print "server " $1 ":8000 max_fails=0;" }' | sort -u; }

until known=$(replicas "$1") && [ -n "$known" ]; do sleep 1; done
echo "$known" >/tmp/replicas.conf

while sleep 1; do
  found=$(replicas "$1")
  if [ -n "$found" ] && [ "$found" != "$known" ]; then
    echo "$found" >/tmp/replicas.conf
    nginx -e stderr -c "$conf" -s reload && known=$found
  fi
done &

# A killed nginx leaves its socket, and the next could not listen on it.
rm -f /tmp/as-post.sock
exec nginx -e stderr -c "$conf" -g 'daemon off;'
