"""Benchmarks of GLUEMan and its peers. docs/performance.md has the method and the current figures.

A suite is a module that defines `run_suite(context)`, has an entry in `__main__._SUITES`, and prints Markdown tables.
Reports are compared between releases, so keep the labels in those tables and the generated data stable.
"""
