"""Windows and displacement fields, and how images, masks, points and boxes follow them.

The pixel convention: x runs right and y down. Windows and boxes use pixel edges, so a picture spans (0, 0) to
(W, H). Points use pixel centres, so pixel ``[i, j]`` is the point (j, i), which is (j + 0.5, i + 0.5) in edges.
"""
