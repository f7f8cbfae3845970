"""Defines the history that twins share, and how two of them merge. Nothing here does any I/O.

All that a key holds is an *item*: a passkey, a record, an entry of the large-blob array or a
setting. An item has *versions*, each a random id with a value, and a set of *retired* ids.

    The owner          The item
    makes something    gets its first version
    edits it           has its versions retired, and gets a new one
    deletes it         has its versions retired
    keeps it           gets a new version, which no twin has retired

A merge is the union of the versions and of the retired ids (``merging``). So order, repetition and
clocks cannot matter, and nothing is inferred from absence: a damaged card or an old backup deletes
nothing. The union may leave an item with two versions, or two items in one place. ``layout``
settles which of them a key shows, and drops neither. ``changes`` names what that does to a key.
"""
