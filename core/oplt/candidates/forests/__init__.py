"""Forests over examples: FastXML, PfastreXML, SwiftXML and CraftML.

Each tree splits the training examples, and each leaf counts the labels of those that reach it.
The four differ in how a node is split (`ndcg` and `logistic`, or `clusters`), and in `scoring`.
"""
