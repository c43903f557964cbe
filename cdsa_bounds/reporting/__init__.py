"""Findings, figures and tables, rendered as HTML, Markdown and LaTeX."""
