"""The review queue: which record comes next, what a reviewer can do with it, and the result.

`oplt_service.log.queue` stores the records.
"""
