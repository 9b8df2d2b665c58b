"""From files as people keep them to a table of sites by species.

A file becomes a grid of cells (`files`), in which the table is found (`header`). Its layout is settled (`layout`)
and undone (`wide`, `long`), the other tables are joined (`join`), and subsets are taken (`species`, `sites`).
Every step either notes what it did or asks a question that one setting answers (`notes`).

The shares and counts that steer a guess are rules of thumb, not estimates: each says what it is to tell apart.
"""
