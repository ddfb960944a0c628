"""The model file: a container, a schema for each format, and the migrations between them.

A released schema never changes. docs/model-file.md describes the current one.
"""
