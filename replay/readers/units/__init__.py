"""Infers the units of columns that state none.

Every combination of candidate units is scored by how well the converted readings describe a real rig (`evidence`,
`physics`), and by how commonly rigs record in that combination (`conventions`). A unit is accepted only if it is
clearly the most probable (`inference`); otherwise the user is asked once, about all doubtful columns (`messages`).
"""
