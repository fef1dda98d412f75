"""One probabilistic label tree: its shape, its storage and its memory ceiling."""

from oplt.tree.tree import Tree as Tree
