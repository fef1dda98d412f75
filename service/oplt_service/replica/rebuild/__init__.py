"""Makes a model anew from its history, while the old one goes on serving and learning.

    Rebuild event --> filter the history --> spool --> compare --> train --> catch up --> Switch

The log alone says whether a rebuild is running, so there is one at a time, and one that has
ended can never switch. One that waits for consent has ended too; consent is a new request.
"""
