"""Evaluation results as tables, SVG charts and an HTML report."""
