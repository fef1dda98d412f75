"""The default model's usual calls, each as one kernel that calls those of the stages.

For a single input, the Python between the stages takes twice as long as they do. A fused call gives
the same bits as the way through the stages, which serves every model and case. It returns None,
having changed nothing, where that way is needed.
"""
