"""Removes examples for good: from the model, and from everything that the service stores.

    Erase --> survey --> KeepOut --> rebuild --> two snapshots, trim --> clear the store --> Erased

The steps after the rebuild also remove what a deleted or emptied model was taught, and strays:
erased records that were logged again without a check.

Routes check for erased records so that no erased text is logged. The fold checks again, because a
replica may lag and other programs may write to the log.

What is left to do follows from the log and the store alone, and each step may be done twice. So
any replica goes on where a killed one stopped.
"""
