"""The networks: tensors in, tensors out.

Shapes use one legend: V videos, B queries, T frames, K objects, N words, D width, A anchors,
F feature width, E word-vector width. Equation numbers are the paper's.
"""
