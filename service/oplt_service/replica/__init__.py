"""A replica: this process's copy of each model, kept as a fold over the model's log.

writer.py        appends an event to the log, which pairing.py has opened
follow/          reads it back, on every replica
fold/            applies it
state/           holds the result, which served.py shows to requests
snapshotter.py   snapshots that, archives the event, and trims the log
loaded.py        loads and unloads models; sweep.py looks after the idle ones
upgrader.py      makes replicas agree again after a release has changed how models learn
rebuild/         learns the archive again
"""
