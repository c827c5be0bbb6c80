"""What the daemon keeps in its data directory.

    frames and predictions -> journal -> Parquet archive
    each rig's state       -> checkpoint

A batch is in the journal before its predictions are published, and is synced to the disk before it is acknowledged.
The checkpoint and the journal after it restore the exact state. Names that begin with an underscore are not Parquet,
and readers of Parquet directories skip them.
"""
