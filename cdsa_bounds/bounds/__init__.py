"""The paper's formulas, as printed and repaired, each written once in SymPy.

Equation numbers refer to Yang and Lei, "Rate Analysis of Coupled Distributed Stochastic Approximation for
Misspecified Optimization". "As printed" applies the evident readings of its typos.
"""
