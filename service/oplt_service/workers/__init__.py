"""`oplt serve --workers N`: one process learns, and N others answer from what it has published.

supervisor.py   starts them all, and replaces any that ends
publisher.py    in the learner: hands out each model in shared memory, and the feedback since
mirror.py       in a worker: maps those files, and learns that feedback
forwarding.py   in a worker: passes all but predictions on to the learner

A published file never changes. So a prediction takes no lock that the learner holds, and does not
depend on the learner's being alive.
"""
