"""Removes examples for good: from the model, and from everything that the service stores.

    Erase event --> survey --> rebuild --> two snapshots, trim --> clear the store --> Erased event

What is left to do follows from the log and the store alone, and each step may be done twice. So
any replica goes on where a killed one stopped.
"""
